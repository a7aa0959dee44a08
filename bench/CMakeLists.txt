autotune_library(autotune_simulation SOURCES rules.cc simulation.cc DEPS autotune_answer autotune_search)

autotune_library(autotune_made_up SOURCES made_up.cc DEPS autotune_records)

autotune_program(replay_bench SOURCES replay_bench.cc DEPS autotune_simulation)
autotune_program(sweep_bench SOURCES sweep_bench.cc DEPS autotune_answer autotune_search)
autotune_program(model_bench SOURCES model_bench.cc DEPS autotune_simulation)
pkg_check_modules(hiredis REQUIRED IMPORTED_TARGET hiredis)
autotune_program(serving_bench
  SOURCES serving_bench.cc
  DEPS autotune_client autotune_made_up autotune_storage PkgConfig::hiredis)
autotune_program(live_bench SOURCES live_bench.cc DEPS autotune_formats autotune_simulation autotune_supervisor)
if(AUTOTUNE_HAS_CUDA)
  autotune_program(listing_bench SOURCES listing_bench.cc DEPS autotune_cuda autotune_formats)
  autotune_program(preload_bench
    SOURCES preload_bench.cc
    DEPS autotune_cublaslt_plan autotune_cudart autotune_cudnn_plan autotune_formats ${CUBLAS_LIBRARY})
  add_library(no_launch MODULE)
  autotune_configure(no_launch SOURCES no_launch.cc DEPS ${CMAKE_DL_LIBS})
  set_target_properties(no_launch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)
  add_dependencies(preload_bench no_launch)
  autotune_program(winners_bench
    SOURCES winners_bench.cc
    DEPS rehearsal autotune_cublaslt autotune_daemon autotune_formats autotune_made_up)
endif()
