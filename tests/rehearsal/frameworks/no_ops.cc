// Calls that succeed and do nothing. The layer reads none of their results, so their arguments can
// go unnamed.
#define SUCCEEDS(name) \
  extern "C" int name() { return 0; }

// The frameworks' own kernels.
SUCCEEDS(__cudaGetKernel)
SUCCEEDS(__cudaLaunchKernel)
SUCCEEDS(__cudaPopCallConfiguration)
SUCCEEDS(__cudaPushCallConfiguration)
SUCCEEDS(cuFuncSetAttribute)
SUCCEEDS(cuFuncSetCacheConfig)
SUCCEEDS(cuLaunchKernel)
SUCCEEDS(cuLaunchKernelEx)
SUCCEEDS(cuModuleUnload)
SUCCEEDS(cuTensorMapEncodeTiled)
SUCCEEDS(cudaFuncSetAttribute)
SUCCEEDS(cudaGetLastError)
SUCCEEDS(cudaLaunchKernel)
SUCCEEDS(cudaLaunchKernelExC)
SUCCEEDS(cudaPeekAtLastError)
SUCCEEDS(cudnnAddTensor)

// There is one context, and one stream.
SUCCEEDS(cuInit)
SUCCEEDS(cuDevicePrimaryCtxRelease_v2)
SUCCEEDS(cuDevicePrimaryCtxSetFlags_v2)
SUCCEEDS(cuStreamDestroy_v2)
SUCCEEDS(cuStreamWaitEvent)
SUCCEEDS(cudaStreamWaitEvent)

// Memory is usable once its addresses are reserved.
SUCCEEDS(cuMemMap)
SUCCEEDS(cuMemRelease)
SUCCEEDS(cuMemSetAccess)
SUCCEEDS(cuMemUnmap)
