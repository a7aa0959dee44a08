add_subdirectory(xla)
add_subdirectory(torch)
add_subdirectory(triton)

autotune_library(autotune_frameworks SOURCES frameworks.cc
  DEPS autotune_torch_adapter autotune_triton_adapter autotune_xla_adapter)
