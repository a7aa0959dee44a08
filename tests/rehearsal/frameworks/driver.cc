// The driver's calls that XLA and Triton make, in terms of the card's runtime.
#include <unistd.h>

#include <algorithm>

#include "tests/rehearsal/frameworks/layer.h"

using rehearsal::Card;
using rehearsal::DriverResult;
using rehearsal::MakeUp;

namespace {

using Flags = unsigned long long;  // NOLINT(google-runtime-int): the driver's type.

thread_local CUcontext current_context = nullptr;

void* AsPointer(CUdeviceptr address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): it was one.
}

CUresult Copy(void* to, const void* from, size_t bytes) {
  return DriverResult(STRICT(cudaMemcpyAsync)(to, from, bytes, cudaMemcpyDefault, nullptr));
}

CUresult Synchronize() { return DriverResult(Card::Access()->Synchronize()); }

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) { return DriverResult(cudaDriverGetVersion(version)); }

CUresult cuDeviceGetCount(int* count) { return DriverResult(cudaGetDeviceCount(count)); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  return DriverResult(cudaSetDevice(*device = ordinal));
}

CUresult cuDevicePrimaryCtxGetState(CUdevice /*device*/, unsigned int* flags, int* active) {
  *flags = 0;
  *active = current_context != nullptr;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  static char primary = 0;
  *context = reinterpret_cast<CUcontext>(&primary);
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  current_context = context;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  *context = current_context;
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return Synchronize(); }

CUresult cuCtxGetStreamPriorityRange(int* least, int* greatest) {
  *least = *greatest = 0;
  return CUDA_SUCCESS;
}

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return DriverResult(cudaMemGetInfo(free, total));
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  return DriverResult(cudaMalloc(reinterpret_cast<void**>(address), bytes));
}

CUresult cuMemFree(CUdeviceptr address) { return DriverResult(cudaFree(AsPointer(address))); }

// Reserving an address range allocates it, so there is nothing left to map.
CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t /*alignment*/,
                             CUdeviceptr /*hint*/, Flags /*flags*/) {
  return cuMemAlloc(address, bytes);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t /*bytes*/) { return cuMemFree(address); }

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t /*bytes*/,
                     const CUmemAllocationProp* /*properties*/, Flags /*flags*/) {
  MakeUp(handle);
  return CUDA_SUCCESS;
}

CUresult cuMemGetAllocationGranularity(size_t* bytes, const CUmemAllocationProp* /*properties*/,
                                       CUmemAllocationGranularity_flags /*option*/) {
  *bytes = getpagesize();
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void** data, size_t bytes, unsigned int flags) {
  return DriverResult(cudaHostAlloc(data, bytes, flags));
}

CUresult cuMemFreeHost(void* data) { return DriverResult(cudaFreeHost(data)); }

CUresult cuPointerGetAttribute(void* value, CUpointer_attribute attribute, CUdeviceptr address) {
  const auto allocation = Card::Access()->memory.AllocationOf(AsPointer(address));
  const rehearsal::Range range = allocation.value_or(rehearsal::Range());
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *static_cast<int*>(value) = 0;
      break;
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
      *static_cast<unsigned int*>(value) = allocation ? CU_MEMORYTYPE_DEVICE : 0;
      break;
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
      *static_cast<CUdeviceptr*>(value) = address;
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *static_cast<CUdeviceptr*>(value) = range.begin();
      break;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *static_cast<size_t*>(value) = range.bytes;
      break;
    case CU_POINTER_ATTRIBUTE_ALLOWED_HANDLE_TYPES:
      *static_cast<uint64_t*>(value) = 0;
      break;
    default:
      rehearsal::LogRefusal("pointer attribute " + std::to_string(attribute));
      return CUDA_ERROR_NOT_SUPPORTED;
  }
  return allocation ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

// Unlike the call for one attribute, it succeeds with zeros for the host's memory.
CUresult cuPointerGetAttributes(unsigned int count, CUpointer_attribute* attributes, void** values,
                                CUdeviceptr address) {
  for (unsigned int i = 0; i < count; ++i) cuPointerGetAttribute(values[i], attributes[i], address);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t bytes, CUstream /*stream*/) {
  return Copy(AsPointer(to), from, bytes);
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  return Copy(to, AsPointer(from), bytes);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream /*stream*/) {
  return Copy(AsPointer(to), AsPointer(from), bytes);
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t count, CUstream /*stream*/) {
  std::fill_n(static_cast<unsigned char*>(AsPointer(to)), count, value);
  return CUDA_SUCCESS;
}

CUresult cuMemsetD32Async(CUdeviceptr to, unsigned int value, size_t count, CUstream /*stream*/) {
  std::fill_n(static_cast<unsigned int*>(AsPointer(to)), count, value);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream* stream, unsigned int /*flags*/) {
  MakeUp(stream);
  return CUDA_SUCCESS;
}

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned int flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}

CUresult cuStreamSynchronize(CUstream /*stream*/) { return Synchronize(); }

CUresult cuStreamQuery(CUstream /*stream*/) { return Synchronize(); }

CUresult cuLaunchHostFunc(CUstream /*stream*/, CUhostFn function, void* data) {
  const CUresult result = Synchronize();
  function(data);
  return result;
}

CUresult cuEventCreate(CUevent* event, unsigned int /*flags*/) {
  return DriverResult(cudaEventCreate(event));
}

CUresult cuEventDestroy(CUevent event) { return DriverResult(cudaEventDestroy(event)); }

CUresult cuEventRecord(CUevent event, CUstream /*stream*/) {
  return DriverResult(STRICT(cudaEventRecord)(event, nullptr));
}

CUresult cuEventSynchronize(CUevent /*event*/) { return Synchronize(); }

CUresult cuEventQuery(CUevent /*event*/) { return Synchronize(); }

CUresult cuEventElapsedTime(float* ms, CUevent start, CUevent end) {
  return DriverResult(cudaEventElapsedTime(ms, start, end));
}

CUresult cuModuleLoadFatBinary(CUmodule* module, const void* /*image*/) {
  MakeUp(module);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return cuModuleLoadFatBinary(module, image);
}

CUresult cuModuleLoad(CUmodule* module, const char* path) {
  return cuModuleLoadFatBinary(module, path);
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule /*module*/, const char* /*name*/) {
  MakeUp(function);
  return CUDA_SUCCESS;
}

// The module is not read, so each of its constants gets more room than a test's should need.
CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* bytes, CUmodule /*module*/,
                           const char* /*name*/) {
  return cuMemAlloc(address, *bytes = 1 << 20);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute, CUfunction /*function*/) {
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
