autotune_embed(devices/h100_cudnn.json h100_cudnn)
autotune_embed(devices/gpus.json gpus)

autotune_library(autotune_described
  SOURCES described.cc
  DEPS autotune_problem $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)

autotune_test(described_test SOURCES described_test.cc DEPS autotune_described)
