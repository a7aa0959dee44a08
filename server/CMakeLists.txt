# The daemon's logic, which sees no gRPC.
autotune_library(autotune_daemon
  SOURCES advice.cc answer_cache.cc auth.cc backlog.cc calls.cc jobs.cc overview.cc prune.cc cluster_queue.cc cluster_sync.cc devices.cc diff.cc fleet.cc
          inspect.cc local_queue.cc monitor.cc remeasurer.cc runner.cc scheduler.cc steer.cc transfer.cc tuner.cc tuning.cc
          xla_service.cc
  DEPS autotune_storage autotune_supervisor spdlog::spdlog)
target_compile_definitions(autotune_daemon PUBLIC AUTOTUNE_VERSION="${PROJECT_VERSION}")

autotune_program(autotuned
  SOURCES daemon.cc logging.cc main.cc metrics.cc service.cc
  DEPS autotune_daemon CLI11::CLI11 PkgConfig::grpc prometheus-cpp::pull ${GRPC_REFLECTION_LIBRARY})
add_dependencies(autotuned autotuned-cpu-worker)
if(AUTOTUNE_HAS_CUDA)
  add_dependencies(autotuned autotuned-cuda-worker)
endif()

autotune_test(server_test SOURCES answer_cache_test.cc job_queue_test.cc scheduler_test.cc DEPS autotune_daemon autotune_made_up)
