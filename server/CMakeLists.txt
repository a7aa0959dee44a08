# The daemon's logic, which sees no gRPC.
autotune_library(autotune_daemon
  SOURCES advice.cc answers.cc catalog.cc devices.cc scheduler.cc tuner.cc tuning.cc
  DEPS autotune_storage autotune_supervisor spdlog::spdlog)

autotune_program(autotuned
  SOURCES main.cc service.cc
  DEPS autotune_daemon autotune_grpc CLI11::CLI11 ${GRPC_REFLECTION_LIBRARY})
target_compile_definitions(autotuned PRIVATE AUTOTUNE_VERSION="${PROJECT_VERSION}")
add_dependencies(autotuned autotuned-cpu-worker)
if(AUTOTUNE_HAS_CUDA)
  add_dependencies(autotuned autotuned-cuda-worker)
endif()

autotune_test(server_test SOURCES catalog_test.cc scheduler_test.cc DEPS autotune_daemon)
