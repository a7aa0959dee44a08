autotune_library(autotune_triton_adapter SOURCES configs.cc settings.cc DEPS autotune_records)
target_include_directories(autotune_triton_adapter SYSTEM PRIVATE
  $<TARGET_PROPERTY:nlohmann_json::nlohmann_json,INTERFACE_INCLUDE_DIRECTORIES>)

autotune_test(triton_test SOURCES configs_test.cc DEPS autotune_frameworks)
