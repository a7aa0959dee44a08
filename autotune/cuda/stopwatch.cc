#include "autotune/cuda/stopwatch.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"

namespace autotune::cuda {
namespace {

constexpr double kThrottledShare = 0.75;
constexpr size_t kClockReadings = 9;
constexpr int64_t kShortProbeNs = 10'000;
// Processes take turns on a GPU every 2 ms or so, and this spans more than one turn.
constexpr int64_t kLongProbeNs = 5'000'000;
constexpr int64_t kForeignGapNs = 200'000;
// With this many, a flush has enough loads under way to draw the whole bandwidth.
constexpr int kFlushBlocksPerSm = 8;

}  // namespace

absl::StatusOr<std::unique_ptr<Stopwatch>> Stopwatch::Create(verify::Device& device,
                                                             cudaStream_t stream, int64_t l2_bytes,
                                                             int multiprocessors) {
  // L2 does not always evict its oldest line, so CUTLASS's guide to measuring asks for twice its
  // size.
  std::unique_ptr<Stopwatch> watch(new Stopwatch(device, stream, 2 * l2_bytes, multiprocessors));
  ASSIGN_OR_RETURN(watch->zeros_, device.Allocate(watch->flush_bytes_));
  RETURN_IF_ERROR(device.Set(watch->zeros_.get(), 0, watch->flush_bytes_));
  // With unified addressing, the GPU reaches mapped memory at its host address.
  void* signals = nullptr;
  RETURN_IF_ERROR(
      Check(cudaHostAlloc(&signals, sizeof(Signals), cudaHostAllocMapped), "cudaHostAlloc"));
  watch->signals_.reset(new (signals) Signals{});
  // A kernel's first launch loads it, which may wait for the device, and so cannot be behind a
  // gate.
  const Interval nothing{.flush = true, .launch = absl::OkStatus};
  RETURN_IF_ERROR(watch->Read({nothing}, false, kShortProbeNs, absl::InfiniteDuration()).status());
  return watch;
}

absl::Status Stopwatch::Enqueue(absl::Span<const Interval> intervals, Reading& reading) {
  const auto record = [&](size_t event) {
    return Check(cudaEventRecord(events_[event].get(), stream_), "cudaEventRecord");
  };
  for (size_t i = 0; i < intervals.size(); ++i) {
    const Interval& interval = intervals[i];
    if (interval.flush) {
      RETURN_IF_ERROR(Check(
          LaunchFlush(zeros_.get(), flush_bytes_, kFlushBlocksPerSm * multiprocessors_, stream_),
          "launching the flush"));
    }
    const absl::Time start = SteadyNow();
    absl::Status launched = interval.prepare ? interval.prepare() : absl::OkStatus();
    RETURN_IF_ERROR(record(2 * i));
    if (launched.ok()) launched = interval.launch();
    RETURN_IF_ERROR(record(2 * i + 1));
    reading.laps.push_back({launched.ok() ? absl::StatusOr<double>(0.0) : launched,
                            absl::ToDoubleMicroseconds(SteadyNow() - start)});
  }
  return absl::OkStatus();
}

// Await polls, since cudaStreamSynchronize has no time limit.
absl::Status Stopwatch::Await(absl::Duration limit) {
  const absl::Time deadline = SteadyNow() + limit;
  while (limit != absl::InfiniteDuration()) {
    const bool late = SteadyNow() > deadline;
    if (cudaStreamQuery(stream_) != cudaErrorNotReady) break;
    if (late) {
      return absl::DeadlineExceededError(
          absl::StrCat("the GPU did not finish in ",
                       absl::FormatDuration(absl::Ceil(limit, absl::Milliseconds(100)))));
    }
  }
  return device_.Wait();
}

absl::StatusOr<Stopwatch::Reading> Stopwatch::Read(absl::Span<const Interval> intervals, bool gated,
                                                   int64_t probe_ns, absl::Duration limit) {
  while (events_.size() < 2 * intervals.size()) {
    cudaEvent_t event = nullptr;
    RETURN_IF_ERROR(Check(cudaEventCreate(&event), "cudaEventCreate"));
    events_.emplace_back(event);
  }
  signals_->gate_open = 0;
  signals_->gate_timed_out = 0;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (gated) {
    RETURN_IF_ERROR(
        Check(LaunchGate(signals_.get(), absl::ToInt64Nanoseconds(kGateTimeout), stream_),
              "launching the gate"));
  }
  Reading reading;
  absl::Status queued = Enqueue(intervals, reading);
  if (probe_ns > 0)
    queued.Update(Check(LaunchProbe(signals_.get(), probe_ns, stream_), "launching the probe"));
  signals_->gate_open = 1;
  RETURN_IF_ERROR(Await(limit));
  RETURN_IF_ERROR(queued);
  reading.gate_timed_out = signals_->gate_timed_out != 0;
  for (size_t i = 0; i < intervals.size(); ++i) {
    if (!reading.laps[i].device_us.ok()) continue;
    float ms = 0;
    RETURN_IF_ERROR(Check(cudaEventElapsedTime(&ms, events_[2 * i].get(), events_[2 * i + 1].get()),
                          "cudaEventElapsedTime"));
    reading.laps[i].device_us = std::max(1e3 * ms, 1e-3);
  }
  return reading;
}

absl::StatusOr<Stopwatch::Reading> Stopwatch::Run(absl::Span<const Interval> intervals, bool gated,
                                                  absl::Duration limit) {
  const bool long_probe = SteadyNow() >= next_long_probe_;
  ASSIGN_OR_RETURN(Reading reading,
                   Read(intervals, gated, long_probe ? kLongProbeNs : kShortProbeNs, limit));
  reading.disturbed = IsDisturbed(long_probe);
  return reading;
}

bool Stopwatch::IsDisturbed(bool long_probe) {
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

absl::Status Stopwatch::InspectEvents(v1::Vitals& vitals) {
  // The probe is a kernel whose length is known.
  const auto time_us_of = [&](int64_t duration_ns) -> absl::StatusOr<double> {
    const Interval wait{.launch = [&] {
      return Check(LaunchProbe(signals_.get(), duration_ns, stream_), "launching the probe");
    }};
    ASSIGN_OR_RETURN(const Reading reading, Read({wait}, true, 0, absl::InfiniteDuration()));
    return reading.laps[0].device_us;
  };
  std::vector<double> times_us;
  // The probes last from 1 to 9 us, in ever longer steps.
  for (int64_t i = 0; i < 32; ++i) {
    ASSIGN_OR_RETURN(times_us.emplace_back(), time_us_of(1000 + 8 * i * i));
  }
  std::ranges::sort(times_us);
  for (size_t i = 1; i < times_us.size(); ++i) {
    // Times come as floats, in which equal ones may differ a little.
    const double step_us = times_us[i] - times_us[i - 1];
    if (step_us > 0.005 && (vitals.timer_step_us() == 0 || step_us < vitals.timer_step_us())) {
      vitals.set_timer_step_us(step_us);
    }
  }
  ASSIGN_OR_RETURN(const double time_us, time_us_of(2'000'000));
  vitals.set_timer_ratio(1e3 * time_us / static_cast<double>(signals_->elapsed_ns));
  return absl::OkStatus();
}

absl::StatusOr<v1::Vitals> Stopwatch::Inspect() {
  // An idle GPU has to raise its clock first, and one gap may be a display's.
  int disturbances = 0;
  for (size_t probe = 0; probe < kClockReadings; ++probe) {
    next_long_probe_ = absl::InfinitePast();
    ASSIGN_OR_RETURN(const Reading reading, Run({}, false, absl::InfiniteDuration()));
    if (reading.disturbed && probe >= 3) ++disturbances;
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

}  // namespace autotune::cuda
