#ifndef AUTOTUNE_CUDA_GPU_TIMER_H_
#define AUTOTUNE_CUDA_GPU_TIMER_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "autotune/cuda/kernels.h"
#include "autotune/cuda/runtime.h"
#include "autotune/worker/backend.h"

namespace autotune::cuda {

// Times plans with device events. The work is queued behind a gate that opens only once all of it
// is there, so that the host's launch overhead stays out. docs/search.md has the method.
class GpuTimer : public Timer {
 public:
  // `device` works on `stream`. Both must outlive the timer.
  static absl::StatusOr<std::unique_ptr<GpuTimer>> Create(verify::Device& device,
                                                          cudaStream_t stream, int64_t l2_bytes);

  absl::StatusOr<Timing> WarmUp(Plan& plan, const Buffers& buffers,
                                v1::CacheState cache_state) override;
  absl::StatusOr<Timing> Time(Plan& plan, const Buffers& buffers, v1::CacheState cache_state,
                              int runs, double expected_us) override;
  absl::StatusOr<v1::Vitals> Inspect() override;

 private:
  // One sample is the mean over its intervals, each between two events.
  struct Pattern {
    bool cold;
    bool gated;
    int intervals;
    int launches_per_interval;
  };

  GpuTimer(verify::Device& device, cudaStream_t stream, int64_t l2_bytes)
      : device_(device), stream_(stream), l2_bytes_(l2_bytes) {}

  absl::Status Enqueue(Plan& plan, const Buffers& buffers, const Pattern& pattern);
  absl::StatusOr<double> Sample(Plan& plan, const Buffers& buffers, const Pattern& pattern);
  // Whether the GPU is throttled, or shared with another process.
  absl::StatusOr<bool> Disturbed();
  absl::Status InspectEvents(v1::Vitals& vitals);

  verify::Device& device_;
  cudaStream_t stream_;
  const int64_t l2_bytes_;
  verify::Memory flush_buffer_;
  Pinned<Signals> signals_;
  std::vector<Event> events_;
  double enqueue_us_ = 0;
  // The latest readings. Their median is the usual clock, so no single one becomes the yardstick.
  std::deque<double> clocks_ghz_;
  bool shared_ = false;
  absl::Time next_long_probe_ = absl::InfinitePast();
};

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_GPU_TIMER_H_
