autotune_library(autotune_xla
  SOURCES call.cc config.cc convolution.cc device.cc instruction.cc matmul.cc module.cc result.cc
  DEPS autotune_problem  PkgConfig::re2)
target_include_directories(autotune_xla SYSTEM PRIVATE
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)

autotune_test(xla_test SOURCES call_test.cc device_test.cc result_test.cc DEPS autotune_xla)
