autotune_library(autotune_xla
  SOURCES call.cc config.cc convolution.cc device.cc instruction.cc matmul.cc module.cc result.cc
  DEPS autotune_problem  PkgConfig::re2)
target_link_libraries(autotune_xla PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

autotune_test(xla_test SOURCES call_test.cc result_test.cc DEPS autotune_xla)
