#include "autotune/cuda/gpu_device.h"

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/cuda/kernels.h"

namespace autotune::cuda {

absl::StatusOr<verify::Memory> GpuDevice::Allocate(int64_t bytes) {
  void* data = nullptr;
  if (const absl::Status status = Check(cudaMalloc(&data, bytes), "cudaMalloc"); !status.ok()) {
    return At("cannot allocate " + FormatBytes(bytes), status);
  }
  return verify::Memory(static_cast<uint8_t*>(data), cudaFree);
}

absl::Status GpuDevice::Set(void* data, uint8_t value, int64_t bytes) {
  return Check(cudaMemsetAsync(data, value, bytes, stream_), "cudaMemsetAsync");
}

absl::Status GpuDevice::Copy(void* to, const void* from, int64_t bytes) {
  return Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream_),
               "cudaMemcpyAsync");
}

absl::Status GpuDevice::Run(const verify::Kernel& kernel) {
  return Check(Launch(kernel, 8 * multiprocessors_, stream_), "launching a checking kernel");
}

absl::Status GpuDevice::Read(void* host, const void* data, int64_t bytes) {
  RETURN_IF_ERROR(Check(cudaMemcpyAsync(host, data, bytes, cudaMemcpyDeviceToHost, stream_),
                        "cudaMemcpyAsync"));
  return Wait();
}

// An error that shows only here comes from a kernel, whatever its code.
absl::Status GpuDevice::Wait() {
  const absl::Status status = Check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
  return status.ok() ? status : absl::DataLossError(status.message());
}

}  // namespace autotune::cuda
