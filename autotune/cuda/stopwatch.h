// Times intervals of GPU work with device events, and waits for the device once for many of them.
#ifndef AUTOTUNE_CUDA_STOPWATCH_H_
#define AUTOTUNE_CUDA_STOPWATCH_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "autotune/cuda/kernels.h"
#include "autotune/cuda/runtime.h"
#include "autotune/v1/doctor.pb.h"
#include "autotune/verify/device.h"

namespace autotune::cuda {

// A Stopwatch is not thread-safe. Its errors are those of a Timer.
class Stopwatch {
 public:
  // The gate gives up after this long. A library that waits for the device, or fills the launch
  // queue, would otherwise wait for it forever.
  static constexpr absl::Duration kGateTimeout = absl::Milliseconds(20);

  struct Interval {
    // L2 is flushed before the interval begins.
    bool flush = false;
    // Queues work that comes before the interval. It may be null.
    std::function<absl::Status()> prepare;
    // Queues the work that is timed.
    std::function<absl::Status()> launch;
  };

  struct Reading {
    struct Lap {
      // This is the time on the device, or the error of `prepare` or `launch`.
      absl::StatusOr<double> device_us;
      // The host spent this long in `prepare` and `launch`.
      double host_us = 0;
    };
    std::vector<Lap> laps;
    // If the gate timed out, the work ran as it was queued, so the times include the host's delays.
    bool gate_timed_out = false;
    // The GPU was throttled, or shared with another process.
    bool disturbed = false;
  };

  // `device` works on `stream`. Both must outlive the stopwatch.
  static absl::StatusOr<std::unique_ptr<Stopwatch>> Create(verify::Device& device,
                                                           cudaStream_t stream, int64_t l2_bytes,
                                                           int multiprocessors);

  // If `gated`, the work is queued behind a kernel that waits until all of it is there, so that the
  // host's launch overhead stays out. The device then has `limit` to finish.
  absl::StatusOr<Reading> Run(absl::Span<const Interval> intervals, bool gated,
                              absl::Duration limit);

  // Implements Timer::Inspect.
  absl::StatusOr<v1::Vitals> Inspect();

  cudaStream_t stream() const { return stream_; }
  // Once this much has passed through L2, nothing older is left in it.
  int64_t flush_bytes() const { return flush_bytes_; }

 private:
  Stopwatch(verify::Device& device, cudaStream_t stream, int64_t flush_bytes, int multiprocessors)
      : device_(device),
        stream_(stream),
        flush_bytes_(flush_bytes),
        multiprocessors_(multiprocessors) {}

  // With a `probe_ns` of 0, no probe follows the intervals.
  absl::StatusOr<Reading> Read(absl::Span<const Interval> intervals, bool gated, int64_t probe_ns,
                               absl::Duration limit);
  absl::Status Enqueue(absl::Span<const Interval> intervals, Reading& reading);
  absl::Status Await(absl::Duration limit);
  // Returns whether the last probe saw a throttled or shared GPU.
  bool IsDisturbed(bool long_probe);
  absl::Status InspectEvents(v1::Vitals& vitals);

  verify::Device& device_;
  cudaStream_t stream_;
  const int64_t flush_bytes_;
  const int multiprocessors_;
  verify::Memory zeros_;
  Pinned<Signals> signals_;
  // Each interval has two events.
  std::vector<Event> events_;
  // The median of these latest readings is the usual clock, so no single one becomes the yardstick.
  std::deque<double> clocks_ghz_;
  bool shared_ = false;
  absl::Time next_long_probe_ = absl::InfinitePast();
};

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_STOPWATCH_H_
