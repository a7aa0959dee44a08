autotune_library(autotune_verify
  SOURCES host_device.cc tolerance.cc verifier.cc
  DEPS autotune_problem)

autotune_test(verify_test
  SOURCES honest_kernels_test.cc scalar_test.cc verifier_test.cc
  DEPS autotune_verify)
