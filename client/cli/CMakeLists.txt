autotune_library(autotune_cli
  SOURCES advise.cc answer_table.cc answers.cc browse.cc daemon_choice.cc dashboard.cc examples.cc filter.cc
          history.cc inputs.cc knobs.cc listings.cc models.cc options.cc output.cc private_daemon.cc
          progress_bar.cc report.cc report_page.cc reports.cc run.cc show.cc steer.cc table.cc transfer.cc xla.cc
  DEPS autotune_client autotune_formats autotune_run autotune_seconds)
target_compile_definitions(autotune_cli PUBLIC AUTOTUNE_VERSION="${PROJECT_VERSION}")

autotune_program(autotunectl
  SOURCES describe.cc doctor.cc flags.cc main.cc top.cc
  DEPS autotune_cli autotune_described autotune_doctor CLI11::CLI11 PkgConfig::ncurses)

autotune_test(cli_test
  SOURCES filter_test.cc history_test.cc knobs_test.cc options_test.cc table_test.cc
  DEPS autotune_cli)
