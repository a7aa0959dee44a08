#include <cuda_runtime.h>

#include "autotune/cuda/kernels.h"

namespace autotune::cuda {
namespace {

constexpr int kThreadsPerBlock = 128;
constexpr int kFlushThreads = 256;

template <typename Body>
__global__ void __launch_bounds__(kThreadsPerBlock) RunLanes(Body body) {
  body(int64_t{blockIdx.x} * blockDim.x + threadIdx.x, int64_t{gridDim.x} * blockDim.x);
}

__device__ int64_t NowNs() {
  int64_t now;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
  return now;
}

// The store never happens, but the compiler cannot know that, and so keeps the loads.
__global__ void __launch_bounds__(kFlushThreads) Flush(uint4* zeros, int64_t count) {
  const int64_t step = int64_t{gridDim.x} * blockDim.x;
  uint32_t bits = 0;
#pragma unroll 4
  for (int64_t i = int64_t{blockIdx.x} * blockDim.x + threadIdx.x; i < count; i += step) {
    const uint4 value = __ldcg(zeros + i);
    bits |= value.x | value.y | value.z | value.w;
  }
  if (bits != 0) zeros->x = 0;
}

__global__ void Gate(Signals* signals, int64_t timeout_ns) {
  const int64_t start = NowNs();
  while (signals->gate_open == 0) {
    if (NowNs() - start < timeout_ns) continue;
    signals->gate_timed_out = 1;
    return;
  }
}

__global__ void Probe(Signals* signals, int64_t duration_ns) {
  // The timer may step by a microsecond, so both ends are taken on a step.
  int64_t start = NowNs();
  for (const int64_t before = start; start == before;) start = NowNs();
  const int64_t first_cycle = clock64();
  int64_t last = start;
  int64_t longest_gap = 0;
  while (last - start < duration_ns) {
    const int64_t now = NowNs();
    if (now - last > longest_gap) longest_gap = now - last;
    last = now;
  }
  signals->cycles = clock64() - first_cycle;
  signals->elapsed_ns = last - start;
  signals->longest_gap_ns = longest_gap;
}

// Unlike <<<>>> with cudaGetLastError, this returns no earlier call's error.
template <typename... Arguments>
cudaError_t Enqueue(void (*kernel)(Arguments...), int blocks, int threads, cudaStream_t stream,
                    Arguments... arguments) {
  void* pointers[] = {&arguments...};
  return cudaLaunchKernel(kernel, dim3(blocks), dim3(threads), pointers, 0, stream);
}

}  // namespace

cudaError_t Launch(const verify::Kernel& kernel, int blocks, cudaStream_t stream) {
  return std::visit(
      [&]<typename Body>(const Body& body) {
        return Enqueue(RunLanes<Body>, blocks, kThreadsPerBlock, stream, body);
      },
      kernel);
}

cudaError_t LaunchFlush(void* zeros, int64_t bytes, int blocks, cudaStream_t stream) {
  return Enqueue(Flush, blocks, kFlushThreads, stream, static_cast<uint4*>(zeros),
                 bytes / static_cast<int64_t>(sizeof(uint4)));
}

cudaError_t LaunchGate(Signals* signals, int64_t timeout_ns, cudaStream_t stream) {
  return Enqueue(Gate, 1, 1, stream, signals, timeout_ns);
}

cudaError_t LaunchProbe(Signals* signals, int64_t duration_ns, cudaStream_t stream) {
  return Enqueue(Probe, 1, 1, stream, signals, duration_ns);
}

}  // namespace autotune::cuda
