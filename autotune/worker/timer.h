// The interfaces for timing candidates on a device. Errors are as in backend.h. In addition,
// DEADLINE_EXCEEDED means that the device hangs, and that nothing more can be done in this process.
#ifndef AUTOTUNE_WORKER_TIMER_H_
#define AUTOTUNE_WORKER_TIMER_H_

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "absl/types/span.h"
#include "autotune/v1/doctor.pb.h"
#include "autotune/v1/worker.pb.h"
#include "autotuned/buffers.h"

namespace autotune {

// A Plan is one candidate, ready to run.
class Plan {
 public:
  virtual ~Plan() = default;

  virtual uint64_t WorkspaceBytes() const = 0;
  // Queues one run, and need not wait for it to finish.
  virtual absl::Status Launch(const Buffers& buffers) = 0;
};

struct Timing {
  std::vector<double> samples_us;
  // The device was throttled or shared.
  bool noisy = false;
  // See the field of this name in v1::Measurement.
  bool includes_launch = false;
};

class Timer {
 public:
  // Notes hold what the timer has learnt of one plan. The caller destroys them before the plan.
  struct Notes {
    virtual ~Notes() = default;

    // The expected time is 0 until the plan has run.
    double expected_us = 0;
  };

  struct Job {
    Plan* plan;
    // The caller's pointer is null at first, and the timer fills it in.
    std::unique_ptr<Notes>* notes;
    uint64_t workspace_bytes;
    // With 0 runs, the one sample is a rough one, which may be of the plan's first run.
    int runs;
    // See the field of this name in wire::Request::Measure::Trial.
    double warm_up_us = 0;
  };

  // All the jobs of one batch share these conditions.
  struct Conditions {
    // These copies of the problem's tensors share one workspace that is large enough for every job.
    absl::Span<const Buffers> copies;
    // These are the sizes of one copy's tensors. An unused slot has 0.
    std::array<int64_t, kSlotCount> tensor_bytes = {};
    v1::CacheState cache_state = v1::CACHE_COLD;
    // These are as in wire::Request::Measure.
    wire::Pattern pattern = wire::SINGLE;
    double leader_us = 0;
    absl::Duration device_limit = absl::InfiniteDuration();
  };

  virtual ~Timer() = default;

  // Returns how many copies of tensors of that size the timer wants, to time launches back to back
  // with a cold cache. It makes do with fewer.
  virtual int CopiesWanted(int64_t /*bytes*/) const { return 1; }

  // Returns a timing for each job, or the error of its launch. An error of the whole call cannot be
  // put down to one job.
  virtual absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Time(
      absl::Span<const Job> jobs, const Conditions& conditions) = 0;

  // Watches the device for some tens of milliseconds.
  virtual absl::StatusOr<v1::Vitals> Inspect() = 0;
};

// Times jobs one by one, for a device whose launches block, so that a batch gains nothing.
class SerialTimer : public Timer {
 public:
  absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Time(absl::Span<const Job> jobs,
                                                           const Conditions& conditions) override;

 private:
  // `expected_us` is from earlier samples, and 0 for the plan's first run.
  virtual absl::StatusOr<Timing> TimeOne(Plan& plan, const Buffers& buffers,
                                         const Conditions& conditions, int runs,
                                         double expected_us) = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_TIMER_H_
