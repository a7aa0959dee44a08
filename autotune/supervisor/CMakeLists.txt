# Inside the daemon. It sees no library and no kernel.
autotune_library(autotune_supervisor
  SOURCES build_ahead.cc candidate_stream.cc cuda_files.cc memory_guard.cc process.cc quarantine.cc
          remote_device.cc remote_profiler.cc spawn.cc
  DEPS autotune_channel autotune_search)

if(AUTOTUNE_TESTS)
  autotune_test(supervisor_test
    SOURCES build_ahead_test.cc memory_guard_test.cc quarantine_test.cc remote_profiler_test.cc
    DEPS autotune_supervisor)
  add_dependencies(supervisor_test faulty_worker)
endif()
