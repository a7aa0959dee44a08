autotune_library(autotune_xla
  SOURCES call.cc config.cc convolution.cc device.cc instruction.cc matmul.cc module.cc result.cc
  DEPS autotune_problem  PkgConfig::re2)
target_include_directories(autotune_xla SYSTEM PRIVATE
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)

# The installed client does without it, and so without FarmHash.
autotune_library(autotune_xla_cache SOURCES cache.cc DEPS autotune_xla ${FARMHASH_LIBRARY})

autotune_test(xla_test
  SOURCES cache_test.cc call_test.cc device_test.cc result_test.cc
  DEPS autotune_xla_cache)
