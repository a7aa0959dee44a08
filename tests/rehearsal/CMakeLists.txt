# Preloaded into the shipped programs, or linked into a test before the real libraries.
add_library(rehearsal SHARED)
autotune_configure(rehearsal
  SOURCES blas.cc card.cc dnn_execute.cc dnn_graph.cc dnn_handles.cc dnn_shadow.cc
          dnn_transforms.cc driver.cc elements.cc graphs.cc lt_calls.cc lt_ids.cc lt_matmul.cc lt_space.cc memory.cc
          own_kernels.cc runtime.cc settings.cc timeline.cc
  DEPS cuda_headers)
target_include_directories(rehearsal PRIVATE ${PROJECT_BINARY_DIR}/generated)
target_link_libraries(rehearsal PRIVATE nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_compile_options(rehearsal PRIVATE -fopenmp-simd -fcx-limited-range)
set_target_properties(rehearsal PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/rehearsal)

# cuDNN lists the engines that compile at run time only if it can load some driver.
if(CUDA_STUB_DRIVER)
  file(CREATE_LINK ${CUDA_STUB_DRIVER} ${CMAKE_CURRENT_BINARY_DIR}/libcuda.so.1 SYMBOLIC)
endif()

autotune_test(card_test SOURCES card_test.cc DEPS rehearsal autotune_cublaslt autotune_cudnn)

add_subdirectory(frameworks)
