#include "autotune/cuda/gpu_timer.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"

namespace autotune::cuda {
namespace {

// A library that synchronises, or fills the launch queue, would wait for the gate forever.
constexpr int64_t kGateTimeoutNs = 20'000'000;
// A plan that does so this often in a row does it by its nature, and is timed with no gate.
constexpr int kMostGateTimeouts = 3;
// Beside a longer run, launch overhead is lost in the noise.
constexpr double kLongestGatedUs = 5000;

// Events resolve 0.5 us, so a short kernel is run until a sample covers this much.
constexpr double kColdSampleUs = 40;
constexpr double kWarmSampleUs = 200;
constexpr int kMostIntervals = 8;
constexpr int kMostLaunches = 32;

constexpr double kThrottledShare = 0.75;
constexpr size_t kClockReadings = 9;
constexpr int64_t kShortProbeNs = 10'000;
// Processes take turns on a GPU every 2 ms or so, and this spans more than one turn.
constexpr int64_t kLongProbeNs = 5'000'000;
constexpr int64_t kForeignGapNs = 200'000;

int Repeats(double wanted_us, double expected_us, int most) {
  return static_cast<int>(std::clamp<double>(wanted_us / expected_us, 1, most));
}

// A kernel whose length is known.
class Wait : public Plan {
 public:
  Wait(Signals* signals, int64_t duration_ns, cudaStream_t stream)
      : signals_(signals), duration_ns_(duration_ns), stream_(stream) {}

  uint64_t WorkspaceBytes() const override { return 0; }
  absl::Status Launch(const Buffers& /*buffers*/) override {
    return Check(LaunchProbe(signals_, duration_ns_, stream_), "launching the probe");
  }

 private:
  Signals* signals_;
  int64_t duration_ns_;
  cudaStream_t stream_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<GpuTimer>> GpuTimer::Create(verify::Device& device,
                                                           cudaStream_t stream, int64_t l2_bytes) {
  std::unique_ptr<GpuTimer> timer(new GpuTimer(device, stream, l2_bytes));
  ASSIGN_OR_RETURN(timer->flush_buffer_, device.Allocate(l2_bytes));
  // With unified addressing, the GPU reaches mapped memory at its host address.
  void* signals = nullptr;
  RETURN_IF_ERROR(
      Check(cudaHostAlloc(&signals, sizeof(Signals), cudaHostAllocMapped), "cudaHostAlloc"));
  timer->signals_.reset(new (signals) Signals{});
  for (int i = 0; i < 2 * kMostIntervals; ++i) {
    cudaEvent_t event = nullptr;
    RETURN_IF_ERROR(Check(cudaEventCreate(&event), "cudaEventCreate"));
    timer->events_.emplace_back(event);
  }
  return timer;
}

absl::Status GpuTimer::Enqueue(Plan& plan, const Buffers& buffers, const Pattern& pattern) {
  if (pattern.gated)
    RETURN_IF_ERROR(
        Check(LaunchGate(signals_.get(), kGateTimeoutNs, stream_), "launching the gate"));
  for (size_t interval = 0; interval < static_cast<size_t>(pattern.intervals); ++interval) {
    if (pattern.cold) RETURN_IF_ERROR(device_.Set(flush_buffer_.get(), 0, l2_bytes_));
    RETURN_IF_ERROR(
        Check(cudaEventRecord(events_[2 * interval].get(), stream_), "cudaEventRecord"));
    const absl::Time start = SteadyNow();
    for (int i = 0; i < pattern.launches_per_interval; ++i) RETURN_IF_ERROR(plan.Launch(buffers));
    RETURN_IF_ERROR(
        Check(cudaEventRecord(events_[2 * interval + 1].get(), stream_), "cudaEventRecord"));
    enqueue_us_ = absl::ToDoubleMicroseconds(SteadyNow() - start);
  }
  return absl::OkStatus();
}

absl::StatusOr<double> GpuTimer::Sample(Plan& plan, const Buffers& buffers,
                                        const Pattern& pattern) {
  signals_->gate_open = 0;
  signals_->gate_timed_out = 0;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const absl::Status queued = Enqueue(plan, buffers, pattern);
  signals_->gate_open = 1;
  RETURN_IF_ERROR(device_.Wait());
  RETURN_IF_ERROR(queued);
  double total_ms = 0;
  for (size_t interval = 0; interval < static_cast<size_t>(pattern.intervals); ++interval) {
    float ms = 0;
    RETURN_IF_ERROR(Check(
        cudaEventElapsedTime(&ms, events_[2 * interval].get(), events_[2 * interval + 1].get()),
        "cudaEventElapsedTime"));
    total_ms += ms;
  }
  return std::max(1e3 * total_ms / (pattern.intervals * pattern.launches_per_interval), 1e-3);
}

absl::StatusOr<bool> GpuTimer::Disturbed() {
  const bool long_probe = SteadyNow() >= next_long_probe_;
  RETURN_IF_ERROR(
      Wait(signals_.get(), long_probe ? kLongProbeNs : kShortProbeNs, stream_).Launch({}));
  RETURN_IF_ERROR(device_.Wait());
  const bool interrupted = signals_->longest_gap_ns > kForeignGapNs;
  if (long_probe || interrupted) {
    shared_ = interrupted;
    next_long_probe_ = SteadyNow() + absl::Milliseconds(shared_ ? 40 : 250);
  }
  if (interrupted) return true;
  // The rated clock is no yardstick: operators lock theirs below it.
  const double clock_ghz =
      static_cast<double>(signals_->cycles) / static_cast<double>(signals_->elapsed_ns);
  clocks_ghz_.push_back(clock_ghz);
  if (clocks_ghz_.size() > kClockReadings) clocks_ghz_.pop_front();
  std::vector<double> sorted(clocks_ghz_.begin(), clocks_ghz_.end());
  std::ranges::sort(sorted);
  return shared_ || clock_ghz < kThrottledShare * sorted[sorted.size() / 2];
}

absl::Status GpuTimer::InspectEvents(v1::Vitals& vitals) {
  const Pattern once{false, true, 1, 1};
  std::vector<double> times_us;
  // From 1 to 9 us, in ever longer steps.
  for (int64_t i = 0; i < 32; ++i) {
    Wait wait(signals_.get(), 1000 + 8 * i * i, stream_);
    ASSIGN_OR_RETURN(times_us.emplace_back(), Sample(wait, {}, once));
  }
  std::ranges::sort(times_us);
  for (size_t i = 1; i < times_us.size(); ++i) {
    // Times come as floats, in which equal ones may differ a little.
    const double step_us = times_us[i] - times_us[i - 1];
    if (step_us > 0.005 && (vitals.timer_step_us() == 0 || step_us < vitals.timer_step_us())) {
      vitals.set_timer_step_us(step_us);
    }
  }
  Wait wait(signals_.get(), 2'000'000, stream_);
  ASSIGN_OR_RETURN(const double time_us, Sample(wait, {}, once));
  vitals.set_timer_ratio(1e3 * time_us / static_cast<double>(signals_->elapsed_ns));
  return absl::OkStatus();
}

absl::StatusOr<v1::Vitals> GpuTimer::Inspect() {
  // An idle GPU has to raise its clock first, and one gap may be a display's.
  int disturbances = 0;
  for (size_t probe = 0; probe < kClockReadings; ++probe) {
    next_long_probe_ = absl::InfinitePast();
    ASSIGN_OR_RETURN(const bool disturbed, Disturbed());
    if (disturbed && probe >= 3) ++disturbances;
  }
  v1::Vitals vitals;
  vitals.set_busy(disturbances > 1);
  if (!clocks_ghz_.empty()) vitals.set_clock_khz(std::llround(1e6 * clocks_ghz_.back()));
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  RETURN_IF_ERROR(Check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo"));
  vitals.set_free_bytes(static_cast<int64_t>(free_bytes));
  if (!vitals.busy()) RETURN_IF_ERROR(InspectEvents(vitals));
  return vitals;
}

// It is not gated, since loading a kernel for its first launch synchronises the device.
absl::StatusOr<Timing> GpuTimer::WarmUp(Plan& plan, const Buffers& buffers,
                                        v1::CacheState cache_state) {
  ASSIGN_OR_RETURN(const double first_us,
                   Sample(plan, buffers, {cache_state == v1::CACHE_COLD, false, 1, 1}));
  // Where the host had a large part in that time, it says little about the kernel.
  if (enqueue_us_ > 0.1 * first_us)
    return Time(plan, buffers, cache_state, 1, std::min(first_us, kLongestGatedUs));
  ASSIGN_OR_RETURN(const bool noisy, Disturbed());
  return Timing{{first_us}, noisy};
}

absl::StatusOr<Timing> GpuTimer::Time(Plan& plan, const Buffers& buffers,
                                      v1::CacheState cache_state, int runs, double expected_us) {
  const bool cold = cache_state == v1::CACHE_COLD;
  Pattern pattern{cold, expected_us <= kLongestGatedUs,
                  cold ? Repeats(kColdSampleUs, expected_us, kMostIntervals) : 1,
                  cold ? 1 : Repeats(kWarmSampleUs, expected_us, kMostLaunches)};
  // Another candidate, or the check, had the cache last.
  if (!cold && pattern.gated) RETURN_IF_ERROR(plan.Launch(buffers));
  Timing timing;
  for (int timeouts = 0; std::ssize(timing.samples_us) < runs;) {
    ASSIGN_OR_RETURN(const double time_us, Sample(plan, buffers, pattern));
    // After a timeout the work ran as it was queued, so the host's delays are in the sample.
    timeouts = signals_->gate_timed_out != 0 ? timeouts + 1 : 0;
    if (timeouts == 0) timing.samples_us.push_back(time_us);
    if (timeouts == kMostGateTimeouts) pattern.gated = false;
  }
  ASSIGN_OR_RETURN(timing.noisy, Disturbed());
  return timing;
}

}  // namespace autotune::cuda
