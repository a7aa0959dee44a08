# It links no runtime, so that its test can supply one.
autotune_library(autotune_gpu_timer SOURCES gpu_timer.cc runtime.cc stopwatch.cc DEPS autotune_worker cuda_headers)

autotune_compile_cuda(kernels kernels.cu)
autotune_library(autotune_cuda
  SOURCES description.cc gpu_backend.cc gpu_device.cc ${kernels}
  DEPS autotune_cublaslt autotune_cudnn autotune_described autotune_gpu_timer ${CUDART_SHARED_LIBRARY})

autotune_program(autotuned-cuda-worker SOURCES main.cc DEPS autotune_cuda)

autotune_test(gpu_timer_test SOURCES gpu_timer_test.cc DEPS autotune_gpu_timer)
autotune_test(gpu_test SOURCES gpu_test.cc DEPS autotune_cuda autotune_search)
