# From an AlgorithmProto to a cublasLtMatmulAlgo_t. Programs that take answers link this part too.
autotune_library(autotune_cublaslt_plan
  SOURCES algorithm.cc descriptors.cc
  DEPS autotune_problem cuda_headers ${CUBLASLT_LIBRARY})

autotune_library(autotune_cublaslt
  SOURCES capabilities.cc explorer.cc listing.cc plain_cublas.cc planner.cc space.cc variants.cc
  DEPS autotune_cublaslt_plan autotune_worker ${CMAKE_DL_LIBS})

autotune_test(cublaslt_descriptors_test
  SOURCES descriptors_test.cc log_round_trip_test.cc
  DEPS autotune_cublaslt_plan)
autotune_test(cublaslt_planner_test
  SOURCES planner_test.cc
  DEPS rehearsal autotune_brute_force autotune_cublaslt)
