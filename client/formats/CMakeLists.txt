# The part that the client library needs too.
autotune_library(autotune_text_file SOURCES records.cc text_file.cc DEPS autotune_base autotune_protos)

autotune_library(autotune_formats
  SOURCES cells.cc csv.cc cublaslt_line.cc families.cc fields.cc foreign.cc json_lines.cc logs.cc
          pasted.cc reader.cc spelling.cc torch_errors.cc tunableop_file.cc wrapped_lines.cc
          xla_cache_file.cc xla_inputs.cc xla_results.cc
  DEPS autotune_text_file autotune_torch autotune_xla ${CSV_LIBRARY})

autotune_test(formats_test
  SOURCES csv_test.cc families_test.cc field_samples_test.cc fields_test.cc json_lines_test.cc
          logs_test.cc spelling_test.cc torch_errors_test.cc
          tunableop_file_test.cc xla_inputs_test.cc xla_results_test.cc
  DEPS autotune_formats)
