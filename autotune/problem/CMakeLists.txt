autotune_library(autotune_problem
  SOURCES algorithm.cc convolution.cc data_type.cc device.cc known_bad.cc matmul.cc problem.cc
          variants.cc
  DEPS autotune_base autotune_protos)

autotune_test(problem_test
  SOURCES convolution_test.cc device_test.cc known_bad_test.cc matmul_test.cc variants_test.cc
  DEPS autotune_problem rapidcheck)
