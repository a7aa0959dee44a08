# XLA's formats, which the command line reads and writes too.
autotune_library(autotune_xla
  SOURCES cache.cc call.cc config.cc convolution.cc device.cc instruction.cc matmul.cc module.cc result.cc
  DEPS autotune_problem PkgConfig::re2 ${FARMHASH_LIBRARY})
target_include_directories(autotune_xla SYSTEM PRIVATE
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)

# The part that runs in the daemon.
autotune_library(autotune_xla_adapter SOURCES lookup.cc reports.cc DEPS autotune_records autotune_xla)

autotune_test(xla_test
  SOURCES cache_test.cc call_test.cc device_test.cc reports_test.cc result_test.cc
  DEPS autotune_xla_adapter)
