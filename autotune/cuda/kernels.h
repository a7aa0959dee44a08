// The GPU kernels for timing and checking. Each call queues one kernel, and does not wait for it.
#ifndef AUTOTUNE_CUDA_KERNELS_H_
#define AUTOTUNE_CUDA_KERNELS_H_

#include <cuda_runtime_api.h>

#include <cstdint>

#include "autotune/verify/kernels.h"

namespace autotune::cuda {

// Signals lives in pinned host memory, which the GPU reads and writes directly.
struct Signals {
  volatile int32_t gate_open;
  // A gate sets this when it gives up waiting.
  volatile int32_t gate_timed_out;
  // The last probe wrote these three readings.
  volatile int64_t cycles;
  volatile int64_t elapsed_ns;
  volatile int64_t longest_gap_ns;
};

cudaError_t Launch(const verify::Kernel& kernel, int blocks, cudaStream_t stream);

// Reads the buffer, which must hold zeros and be aligned to 16 bytes. A buffer that is larger than
// L2 evicts whatever was there. Writing would do so too, but would leave dirty lines, and the next
// kernel would pay for writing them back.
cudaError_t LaunchFlush(void* zeros, int64_t bytes, int blocks, cudaStream_t stream);

// Holds the stream until the gate is opened, or for `timeout_ns`.
cudaError_t LaunchGate(Signals* signals, int64_t timeout_ns, cudaStream_t stream);

// Watches the clock for `duration_ns`. A gap means that the GPU went over to another process.
cudaError_t LaunchProbe(Signals* signals, int64_t duration_ns, cudaStream_t stream);

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_KERNELS_H_
