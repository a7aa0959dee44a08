#ifndef AUTOTUNE_SUPERVISOR_REMOTE_PROFILER_H_
#define AUTOTUNE_SUPERVISOR_REMOTE_PROFILER_H_

#include <cmath>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/time/time.h"
#include "autotune/base/clock.h"
#include "autotune/problem/problem.h"
#include "autotune/search/profiler.h"
#include "autotune/supervisor/build_ahead.h"
#include "autotune/supervisor/candidate_stream.h"
#include "autotune/supervisor/process.h"
#include "autotune/supervisor/quarantine.h"

namespace autotune {

struct ProfileRequest {
  Problem problem;
  // The device lists only the library that is to run the problem.
  v1::Device device;
  v1::CacheState cache_state = v1::CACHE_COLD;
  v1::Effort effort = v1::EFFORT_FULL;
  double budget_s = 60;
  // A run counts as hung after this long, plus a multiple of what is expected of it. Work that has
  // been queued on a GPU, and so needs no more loading, gets only a tenth of this.
  absl::Duration hang_timeout = absl::Seconds(10);
  // If set, no sample counts as disturbed.
  bool ignore_load = false;
  // See ListOptions::hints.
  std::vector<v1::AlgorithmProto> hints;
};

// Returns the device's vitals, starting the worker if need be.
absl::StatusOr<v1::Vitals> InspectThrough(WorkerProcess& runner);

// Implements Profiler with two workers: one lists while the other measures. When the second
// crashes, hangs or faults in a batch, a new worker takes the batch's candidates one at a time, so
// that the right one is blamed. The time that this takes is left out of the budget. Samples from a
// disturbed device are taken again, and a busy one is given a moment to become quiet, which does
// count against it.
class RemoteProfiler : public Profiler {
 public:
  RemoteProfiler(WorkerProcess& lister, WorkerProcess& runner, Quarantine& quarantine,
                 ProfileRequest request);
  // Frees the problem's memory on the device.
  ~RemoteProfiler() override;

  absl::StatusOr<Listing> List(double wait_s) override;
  absl::StatusOr<bool> Ready(const v1::Candidate& candidate, double wait_s) override;
  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override;
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override;
  double ElapsedSeconds() const override;
  double LostSeconds() const override { return lost_s_; }
  bool HeedsLoad() const override { return !request_.ignore_load; }
  bool HasPowerCap() const override { return OnGpu(); }

 private:
  absl::Status Load();
  // Tells the worker what to build ahead, and hears what it has built.
  absl::Status KeepBuilding();
  // A crash or a hang of the worker is returned as the reply's failure.
  absl::StatusOr<wire::Reply> Exchange(const wire::Request& request, absl::Duration timeout);
  // Sends a request that runs one candidate, which is blamed for whatever happens to the worker.
  absl::StatusOr<wire::Reply> RunAlone(const Trial& trial, const wire::Request& request);
  absl::StatusOr<wire::Reply> RunOnce(const Trial& trial, const wire::Request& request);
  // Times the batch without retaking disturbed samples.
  absl::StatusOr<std::vector<Outcome>> TimeOnce(absl::Span<const Trial> batch,
                                                wire::Pattern pattern);
  // Returns nothing if the worker was lost.
  absl::StatusOr<std::vector<Outcome>> TimeTogether(absl::Span<const Trial> batch,
                                                    wire::Pattern pattern);
  absl::StatusOr<Outcome> TimeAlone(const Trial& trial, wire::Pattern pattern);
  wire::Request RequestFor(absl::Span<const Trial> batch, wire::Pattern pattern) const;
  Outcome OutcomeOf(const Trial& trial, const wire::Reply::Timing& timing);
  std::optional<v1::Failure> Quarantined(const Trial& trial) const;
  // Returns whether the device became quiet.
  absl::StatusOr<bool> AwaitQuiet();
  void LoseTimeSince(absl::Time start);
  bool OnGpu() const { return request_.device.compute_capability() > 0; }
  absl::Duration SlowestHonestRun() const;
  // Returns how long the trials' own runs may take.
  absl::Duration Allowance(absl::Span<const Trial> batch, wire::Pattern pattern) const;
  absl::Duration FillingTime() const;

  WorkerProcess& runner_;
  Quarantine& quarantine_;
  const ProfileRequest request_;
  CandidateStream candidates_;
  const absl::Time start_ = SteadyNow();
  // These count the time spent on waiting for a quiet device, and on retaking samples.
  double waited_s_ = 0;
  double retaken_s_ = 0;
  double lost_s_ = 0;
  // The last worker was lost to a fault, so the next one's start is lost time too.
  bool restarting_ = false;
  // The last samples were disturbed, and stayed so.
  bool disturbed_ = false;
  bool loaded_ = false;
  BuildAhead ahead_;
  // This is cleared by a crash that building ahead may have caused. Each plan is then built just
  // before it runs, so that the right one is blamed.
  bool builds_ahead_ = true;
  double next_poll_s_ = 0;
  // The present worker has built these plans.
  absl::flat_hash_set<std::string> built_;
  // This many workers have been loaded with the problem.
  int workers_ = 0;
  struct WarmUp {
    double time_us;
    // This is the last worker that is known to have run the plan.
    int worker;
  };
  // The key is the AlgorithmHash.
  absl::flat_hash_map<size_t, WarmUp> warm_ups_;
  // This is the best warm-up time among the candidates that passed their check.
  double fastest_us_ = INFINITY;
};

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_REMOTE_PROFILER_H_
