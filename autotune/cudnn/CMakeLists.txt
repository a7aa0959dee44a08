# From an AlgorithmProto to a plan. Programs that take answers link this part too.
autotune_library(autotune_cudnn_plan
  SOURCES descriptor.cc engine.cc graph.cc
  DEPS autotune_problem cuda_headers ${CUDNN_LIBRARY})

autotune_library(autotune_cudnn
  SOURCES explorer.cc listing.cc nvrtc.cc planner.cc space.cc
  DEPS autotune_cudnn_plan autotune_worker ${CMAKE_DL_LIBS})

autotune_test(cudnn_test
  SOURCES graph_test.cc listing_test.cc
  DEPS autotune_brute_force autotune_cudnn nlohmann_json::nlohmann_json)
