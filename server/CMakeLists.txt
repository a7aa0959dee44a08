# The daemon's logic, which sees no gRPC.
autotune_library(autotune_daemon
  SOURCES admin/diff.cc admin/inspect.cc admin/jobs.cc admin/models.cc admin/overview.cc
          admin/prune.cc admin/reports.cc admin/rules.cc admin/transfer.cc calls.cc cluster/cluster_sync.cc cluster/use_sync.cc devices/devices.cc
          devices/fleet.cc devices/nvidia_hardware.cc devices/open_devices.cc
          jobs/background_jobs.cc jobs/tuning_plan.cc jobs/tuning_plan_budget.cc jobs/tuning_plan_together.cc
          jobs/cluster_queue.cc jobs/device_threads.cc jobs/hints.cc
          jobs/local_queue.cc jobs/measurer.cc jobs/remeasurer.cc jobs/reservations.cc jobs/scheduler.cc jobs/stored_hints.cc monitor.cc
          private/lifetime.cc private/on_demand_devices.cc
          rpc/auth.cc rpc/local_user.cc serving/advice.cc serving/answer_cache.cc serving/answerer.cc
          serving/build_replies.cc serving/offers.cc serving/packed_cache.cc serving/tuning.cc
          rpc/config_calls.cc rpc/torch_calls.cc rpc/xla_calls.cc serving/claims.cc serving/foreign_results.cc wire.cc
  DEPS autotune_storage autotune_supervisor autotune_frameworks PkgConfig::lz4 spdlog::spdlog)
target_compile_definitions(autotune_daemon PUBLIC AUTOTUNE_VERSION="${PROJECT_VERSION}")

autotune_program(autotuned
  SOURCES daemon.cc logging.cc main.cc rpc/admin_service.cc rpc/autotuner_service.cc
          rpc/dispatcher.cc rpc/http.cc rpc/listener.cc rpc/metrics.cc rpc/open_call.cc
          rpc/private_service.cc rpc/server.cc
  DEPS autotune_daemon autotune_seconds autotune_services CLI11::CLI11 PkgConfig::microhttpd
       prometheus-cpp::core ${GRPC_REFLECTION_LIBRARY})
add_dependencies(autotuned autotuned-cpu-worker)
if(AUTOTUNE_HAS_CUDA)
  add_dependencies(autotuned autotuned-cuda-worker)
endif()

autotune_test(server_test
  SOURCES cluster/cluster_sync_test.cc devices/nvidia_hardware_test.cc
          jobs/tuning_plan_test.cc jobs/device_threads_test.cc jobs/job_queue_test.cc
          jobs/scheduler_test.cc rpc/local_user_test.cc serving/answer_cache_test.cc serving/answerer_test.cc
          serving/packed_cache_test.cc rpc/config_calls_test.cc rpc/xla_calls_test.cc wire_test.cc
  DEPS autotune_daemon autotune_made_up)
if(AUTOTUNE_TESTS)
  add_dependencies(server_test faulty_worker)
endif()
