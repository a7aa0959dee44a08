autotune_library(autotune_formats
  SOURCES cells.cc csv.cc fields.cc json_lines.cc reader.cc text_file.cc
  DEPS autotune_problem PkgConfig::re2 ${CSV_LIBRARY})

autotune_test(formats_test SOURCES csv_test.cc fields_test.cc json_lines_test.cc DEPS autotune_formats)
