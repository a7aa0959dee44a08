#include "autotune/cuda/gpu_timer.h"

#include <algorithm>
#include <cmath>
#include <deque>

#include "absl/algorithm/container.h"
#include "autotune/base/status.h"
#include "autotune/problem/limits.h"

namespace autotune::cuda {
namespace {

// A plan that holds up the gate this often in a row does so by its nature, and is timed ungated.
constexpr int kMostGateTimeouts = 3;
// Beside a longer run, launch overhead is lost in the noise.
constexpr double kLongestGatedUs = 5000;
// This many calls may wait behind one gate. The launch queue holds about a thousand entries, and a
// plan may take several.
constexpr int kMostGatedCalls = 256;
// While the leader is shorter than this, a first launch costs less than the wait for it, and a
// burst is captured in a graph, as programs with such kernels capture theirs.
constexpr double kShortKernelUs = 100;
constexpr int kMostFailedCaptures = 2;

// Events resolve 0.5 us, so a short kernel is run until a sample covers this much.
constexpr double kColdSampleUs = 40;
constexpr double kBurstUs = 200;
constexpr double kWarmWarmUpUs = 20;
constexpr double kSustainedSampleUs = 25'000;
constexpr int kMostIntervals = 8;
constexpr int kMostLaunches = 32;

int Repeats(double wanted_us, double expected_us, int most) {
  return static_cast<int>(std::clamp<double>(std::round(wanted_us / expected_us), 1, most));
}

struct GpuNotes : Timer::Notes {
  int gate_timeouts = 0;
  int failed_captures = 0;
  // A graph keeps the addresses that it was captured with.
  GraphExec graph;
  int graph_launches = 0;
  void* graph_workspace = nullptr;
};

// A Batch carries out one call of GpuTimer::Time.
class Batch {
 public:
  Batch(Stopwatch& stopwatch, absl::Span<const Timer::Job> jobs,
        const Timer::Conditions& conditions)
      : stopwatch_(stopwatch),
        jobs_(jobs),
        conditions_(conditions),
        cold_(conditions.cache_state == v1::CACHE_COLD),
        short_kernels_(conditions.leader_us > 0 && conditions.leader_us < kShortKernelUs),
        timings_(jobs.size(), Timing()) {
    for (const Timer::Job& job : jobs) {
      if (*job.notes == nullptr) *job.notes = std::make_unique<GpuNotes>();
    }
  }

  absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Run() {
    RETURN_IF_ERROR(LaunchNewPlans());
    for (size_t job = 0; job < jobs_.size(); ++job) {
      if (timings_[job].ok() && timings_[job]->samples_us.empty()) PlanSamples(job);
    }
    while (!parts_.empty()) RETURN_IF_ERROR(RunSomeParts());
    for (size_t job = 0; job < jobs_.size(); ++job) {
      if (timings_[job].ok())
        NotesOf(job).expected_us = std::ranges::min(timings_[job]->samples_us);
    }
    return std::move(timings_);
  }

 private:
  // A Part is one timed interval. A sample is the mean over its parts.
  struct Part {
    size_t job;
    size_t sample;
    int parts_of_sample = 1;
    int launches = 1;
    bool in_graph = false;
    // If set, the part follows a flush for a cold cache. For a warm one, the first sample of a plan
    // of up to kLongestGatedUs follows an untimed launch.
    bool set_apart = true;
  };

  GpuNotes& NotesOf(size_t job) const { return static_cast<GpuNotes&>(**jobs_[job].notes); }

  // Each launch has the next copy of the tensors, if there are several.
  absl::Status Launch(size_t job, int launches) {
    for (int i = 0; i < launches; ++i) {
      Buffers buffers = conditions_.copies[next_copy_++ % conditions_.copies.size()];
      buffers.workspace_bytes = jobs_[job].workspace_bytes;
      RETURN_IF_ERROR(jobs_[job].plan->Launch(buffers));
    }
    return absl::OkStatus();
  }

  absl::Status LaunchPart(const Part& part) {
    if (!part.in_graph) return Launch(part.job, part.launches);
    const GpuNotes& notes = NotesOf(part.job);
    for (int launched = 0; launched < part.launches; launched += notes.graph_launches)
      RETURN_IF_ERROR(
          Check(cudaGraphLaunch(notes.graph.get(), stopwatch_.stream()), "cudaGraphLaunch"));
    return absl::OkStatus();
  }

  Stopwatch::Interval IntervalOf(const Part& part) {
    Stopwatch::Interval interval{.flush = cold_ && part.set_apart,
                                 .launch = [this, &part] { return LaunchPart(part); }};
    if (!cold_ && part.set_apart && part.sample == 0 &&
        NotesOf(part.job).expected_us <= kLongestGatedUs)
      interval.prepare = [this, &part] { return Launch(part.job, 1); };
    return interval;
  }

  // A first launch is never behind the gate, since loading its kernel may wait for the device.
  absl::Status LaunchNewPlans() {
    std::vector<Part> firsts;
    for (size_t job = 0; job < jobs_.size(); ++job) {
      if (NotesOf(job).expected_us > 0) continue;
      if (!short_kernels_ || jobs_[job].runs > 0) {
        firsts.push_back({job, 0});
      } else if (const absl::Status launched = Launch(job, 1); !launched.ok()) {
        timings_[job] = launched;
      }
    }
    if (firsts.empty()) return absl::OkStatus();
    std::vector<Stopwatch::Interval> intervals;
    for (const Part& part : firsts) intervals.emplace_back(IntervalOf(part)).prepare = nullptr;
    ASSIGN_OR_RETURN(const Stopwatch::Reading reading,
                     stopwatch_.Run(intervals, /*gated=*/false, conditions_.device_limit));
    for (size_t i = 0; i < firsts.size(); ++i) {
      const size_t job = firsts[i].job;
      const auto& [device_us, host_us] = reading.laps[i];
      if (!device_us.ok()) {
        timings_[job] = device_us.status();
        continue;
      }
      // Where the host had a large part in that time, it says little about the kernel.
      const bool telling = host_us <= 0.1 * *device_us;
      const double guess_us =
          jobs_[job].warm_up_us > 0 ? jobs_[job].warm_up_us : std::min(*device_us, kLongestGatedUs);
      NotesOf(job).expected_us = telling ? *device_us : guess_us;
      if (telling && jobs_[job].runs == 0) timings_[job] = Timing{{*device_us}, reading.disturbed};
    }
    return absl::OkStatus();
  }

  // Returns whether the job now has a graph of that many launches. Some plans cannot be captured.
  bool Capture(size_t job, int launches) {
    GpuNotes& notes = NotesOf(job);
    void* const workspace = conditions_.copies[0].workspace;
    if (notes.graph && notes.graph_launches == launches && notes.graph_workspace == workspace)
      return true;
    notes.graph.reset();
    cudaStream_t stream = stopwatch_.stream();
    // Other threads may be building plans, and must be free to allocate.
    if (notes.failed_captures >= kMostFailedCaptures ||
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal) != cudaSuccess) {
      return false;
    }
    const bool launched = Launch(job, launches).ok();
    cudaGraph_t captured = nullptr;
    const bool ended = cudaStreamEndCapture(stream, &captured) == cudaSuccess;
    const Graph graph(captured);
    cudaGraphExec_t made = nullptr;
    if (launched && ended && cudaGraphInstantiateWithFlags(&made, captured, 0) == cudaSuccess) {
      notes.graph.reset(made);
      notes.graph_launches = launches;
      notes.graph_workspace = workspace;
      // Without this upload, the graph's first launch would do it within a sample.
      if (cudaGraphUpload(made, stream) == cudaSuccess) return true;
    }
    notes.graph.reset();
    ++notes.failed_captures;
    return false;
  }

  // An interval has a fixed cost, so all that are near the leader get bursts of one length.
  Part Burst(size_t job) {
    const auto copies = static_cast<int>(conditions_.copies.size());
    // A copy may be used again only once it has left the cache.
    const bool wraps =
        !cold_ || copies * absl::c_accumulate(conditions_.tensor_bytes, int64_t{0}) >=
                      stopwatch_.flush_bytes();
    const double own_us =
        jobs_[job].warm_up_us > 0 ? jobs_[job].warm_up_us : NotesOf(job).expected_us;
    const double usual_us = own_us < 4 * conditions_.leader_us ? conditions_.leader_us : own_us;
    const int launches = Repeats(kBurstUs, usual_us, wraps ? kMostLaunches : copies);
    const bool is_short = conditions_.leader_us > 0 ? short_kernels_ : own_us < kShortKernelUs;
    return {job, 0, 1, launches, is_short && launches > 1 && Capture(job, launches)};
  }

  Part Sustained(size_t job) {
    const auto copies = static_cast<int>(conditions_.copies.size());
    // The host could not launch short kernels as fast as they run.
    const int in_graph = kMostLaunches / copies * copies;
    const bool captured = short_kernels_ && Capture(job, in_graph);
    const int step = captured ? in_graph : 1;
    const int steps = Repeats(kSustainedSampleUs, step * NotesOf(job).expected_us, 100'000);
    return {job, 0, 1, steps * step, captured, /*set_apart=*/false};
  }

  // Returns the first part of the job's first sample.
  Part FirstPart(size_t job) {
    if (jobs_[job].runs == 0) {
      const bool repeats = !cold_ && short_kernels_;
      return {job, 0, 1, repeats ? Repeats(kWarmWarmUpUs, conditions_.leader_us, 4) : 1};
    }
    if (conditions_.pattern == wire::BACK_TO_BACK) return Burst(job);
    if (conditions_.pattern == wire::SUSTAINED) return Sustained(job);
    const double expected_us = NotesOf(job).expected_us;
    return cold_ ? Part{job, 0, Repeats(kColdSampleUs, expected_us, kMostIntervals)}
                 : Part{job, 0, 1, Repeats(kBurstUs, expected_us, kMostLaunches)};
  }

  void PlanSamples(size_t job) {
    std::vector<double>& samples_us = timings_[job]->samples_us;
    samples_us.resize(std::max(jobs_[job].runs, 1));
    for (Part part = FirstPart(job); part.sample < samples_us.size(); ++part.sample)
      parts_.insert(parts_.end(), part.parts_of_sample, part);
  }

  bool IsGated(const Part& part) const {
    const GpuNotes& notes = NotesOf(part.job);
    return part.set_apart && notes.expected_us <= kLongestGatedUs &&
           notes.gate_timeouts < kMostGateTimeouts;
  }

  // Runs as many of the next parts as fit behind one gate. If the gate times out, they stay.
  absl::Status RunSomeParts() {
    const bool gated = IsGated(parts_.front());
    std::vector<Stopwatch::Interval> intervals;
    for (int calls = 0; intervals.size() < parts_.size();) {
      const Part& part = parts_[intervals.size()];
      // Beside its launches, a part has a flush and two events.
      calls += 3 + (part.in_graph ? 4 : part.launches);
      if (IsGated(part) != gated || (gated && calls > most_gated_calls_ && !intervals.empty()))
        break;
      intervals.push_back(IntervalOf(part));
    }
    ASSIGN_OR_RETURN(const Stopwatch::Reading reading,
                     stopwatch_.Run(intervals, gated, conditions_.device_limit));
    // Too many launches fill the queue, and hold up the gate just as a plan that waits does. So a
    // plan is blamed only when it was alone.
    if (reading.gate_timed_out) {
      if (intervals.size() == 1) ++NotesOf(parts_.front().job).gate_timeouts;
      most_gated_calls_ = intervals.size() > 16 ? most_gated_calls_ / 4 : 0;
      return absl::OkStatus();
    }
    for (const Stopwatch::Reading::Lap& lap : reading.laps) {
      const Part part = parts_.front();
      parts_.pop_front();
      absl::StatusOr<Timing>& timing = timings_[part.job];
      if (timing.ok() && !lap.device_us.ok()) timing = lap.device_us.status();
      if (!timing.ok()) continue;
      GpuNotes& notes = NotesOf(part.job);
      if (gated) notes.gate_timeouts = 0;
      timing->samples_us[part.sample] += *lap.device_us / (part.launches * part.parts_of_sample);
      timing->noisy |= reading.disturbed;
      timing->includes_launch |= notes.gate_timeouts >= kMostGateTimeouts;
    }
    return absl::OkStatus();
  }

  Stopwatch& stopwatch_;
  const absl::Span<const Timer::Job> jobs_;
  const Timer::Conditions& conditions_;
  const bool cold_;
  const bool short_kernels_;
  std::vector<absl::StatusOr<Timing>> timings_;
  // These parts are still to be run.
  std::deque<Part> parts_;
  size_t next_copy_ = 0;
  int most_gated_calls_ = kMostGatedCalls;
};

}  // namespace

int GpuTimer::CopiesWanted(int64_t bytes) const {
  const int64_t covering = RoundUp(stopwatch_->flush_bytes(), bytes) / bytes;
  return static_cast<int>(std::clamp<int64_t>(covering, 1, kMostLaunches));
}

absl::StatusOr<std::vector<absl::StatusOr<Timing>>> GpuTimer::Time(absl::Span<const Job> jobs,
                                                                   const Conditions& conditions) {
  return Batch(*stopwatch_, jobs, conditions).Run();
}

}  // namespace autotune::cuda
