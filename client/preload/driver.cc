#include "client/preload/driver.h"

#include <cstring>

#include "client/preload/loader.h"

#define REAL_DRIVER(name) AUTOTUNED_REAL(decltype(name), #name, "libcuda")

namespace autotune::preload {
namespace {

template <typename... Parameters>
bool Succeeds(CUresult (*function)(Parameters...), std::type_identity_t<Parameters>... arguments) {
  return function != nullptr && function(arguments...) == CUDA_SUCCESS;
}

}  // namespace

// A thread with no context yet is about to get that of the first GPU.
int CurrentGpu() {
  CUdevice device = 0;
  return Succeeds(REAL_DRIVER(cuCtxGetDevice), &device) ? device : 0;
}

Gpu DescribeGpu(CUdevice device) {
  Gpu gpu{};
  bool known = true;
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    known &= Succeeds(REAL_DRIVER(cuDeviceGetAttribute), &value, which, device);
    return value;
  };
  gpu.compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                           attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  gpu.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  gpu.l2_bytes = attribute(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
  size_t memory_bytes = 0;
  CUuuid uuid{};
  known = known && Succeeds(REAL_DRIVER(cuDeviceTotalMem_v2), &memory_bytes, device) &&
          Succeeds(REAL_DRIVER(cuDeviceGetUuid_v2), &uuid, device) &&
          Succeeds(REAL_DRIVER(cuDeviceGetName), gpu.name.data(), gpu.name.size() - 1, device);
  gpu.memory_bytes = static_cast<int64_t>(memory_bytes);
  std::memcpy(gpu.uuid.data(), uuid.bytes, gpu.uuid.size());
  return known ? gpu : Gpu{};
}

// The query fails for the default stream while another one captures, and spoils no capture.
bool IsOutsideCapture(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_ACTIVE;
  return Succeeds(REAL_DRIVER(cuStreamIsCapturing), stream, &status) &&
         status == CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace autotune::preload
