autotune_library(autotune_simulation SOURCES rules.cc simulation.cc DEPS autotune_answer)

autotune_library(autotune_made_up SOURCES made_up.cc DEPS autotune_answer)

autotune_program(replay_bench SOURCES replay_bench.cc DEPS autotune_simulation)
autotune_program(sweep_bench SOURCES sweep_bench.cc DEPS autotune_answer)
autotune_program(model_bench SOURCES model_bench.cc DEPS autotune_simulation)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
autotune_program(serving_bench
  SOURCES serving_bench.cc
  DEPS autotune_client autotune_made_up autotune_storage PkgConfig::hiredis)
autotune_program(live_bench SOURCES live_bench.cc DEPS autotune_formats autotune_simulation autotune_supervisor)
if(AUTOTUNE_HAS_CUDA)
  autotune_program(listing_bench SOURCES listing_bench.cc DEPS autotune_cuda autotune_formats)
  autotune_program(winners_bench
    SOURCES winners_bench.cc
    DEPS rehearsal autotune_cublaslt autotune_daemon autotune_formats autotune_made_up)
endif()
