autotune_library(autotune_client
  SOURCES client.cc connection.cc exported.cc
  DEPS autotune_records autotune_text_file PkgConfig::grpc)
target_compile_features(autotune_client PUBLIC cxx_std_17)
set_target_properties(autotune_client PROPERTIES EXPORT_NAME client)

if(AUTOTUNE_HAS_CUDA)
  autotune_library(autotune_client_cudnn SOURCES cudnn_plan.cc DEPS autotune_client autotune_cudnn_plan autotune_described autotune_driver)
  autotune_library(autotune_client_cublaslt SOURCES matmul_plan.cc DEPS autotune_client autotune_cublaslt_plan autotune_driver)
  set_target_properties(autotune_client_cudnn PROPERTIES EXPORT_NAME cudnn)
  set_target_properties(autotune_client_cublaslt PROPERTIES EXPORT_NAME cublaslt)
  # The CUDA runtime that this build found, for a program that has no other way to find one.
  add_library(autotune_cudart INTERFACE)
  target_link_libraries(autotune_cudart INTERFACE cuda_headers ${CUDART_SHARED_LIBRARY})
  set_target_properties(autotune_cudart PROPERTIES EXPORT_NAME cudart)
  autotune_test(plan_test
    SOURCES plan_test.cc
    DEPS rehearsal autotune_client_cublaslt autotune_client_cudnn)
endif()

add_subdirectory(formats)
add_subdirectory(run)
add_subdirectory(cli)
add_subdirectory(preload)
