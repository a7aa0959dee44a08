autotune_library(autotune_cli
  SOURCES advise.cc answers.cc listings.cc options.cc output.cc progress_bar.cc table.cc
  DEPS autotune_connection autotune_formats)

autotune_program(autotunectl SOURCES main.cc DEPS autotune_cli CLI11::CLI11)
target_compile_definitions(autotunectl PRIVATE AUTOTUNE_VERSION="${PROJECT_VERSION}")

autotune_test(cli_test SOURCES options_test.cc table_test.cc DEPS autotune_cli)
