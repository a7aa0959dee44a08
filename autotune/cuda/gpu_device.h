#ifndef AUTOTUNE_CUDA_GPU_DEVICE_H_
#define AUTOTUNE_CUDA_GPU_DEVICE_H_

#include <cstdint>

#include "autotune/cuda/runtime.h"
#include "autotune/verify/device.h"

namespace autotune::cuda {

// Implements verify::Device on the current GPU, through a stream that the caller owns.
class GpuDevice : public verify::Device {
 public:
  GpuDevice(cudaStream_t stream, int multiprocessors)
      : stream_(stream), multiprocessors_(multiprocessors) {}

  absl::StatusOr<verify::Memory> Allocate(int64_t bytes) override;
  absl::Status Set(void* data, uint8_t value, int64_t bytes) override;
  absl::Status Copy(void* to, const void* from, int64_t bytes) override;
  absl::Status Run(const verify::Kernel& kernel) override;
  absl::Status Read(void* host, const void* data, int64_t bytes) override;
  absl::Status Wait() override;
  double ReferenceTerms() const override { return 1e7 * multiprocessors_; }
  cudaStream_t stream() const { return stream_; }

 private:
  cudaStream_t stream_;
  int multiprocessors_;
};

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_GPU_DEVICE_H_
