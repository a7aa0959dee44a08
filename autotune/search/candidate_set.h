// The state of one search, which its phases share: every candidate and what is known of it.
#ifndef AUTOTUNE_SEARCH_CANDIDATE_SET_H_
#define AUTOTUNE_SEARCH_CANDIDATE_SET_H_

#include <cmath>
#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/statistics.h"
#include "autotune/search/drift_tracker.h"
#include "autotune/search/profiler.h"
#include "autotune/v1/result.pb.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// What a candidate demands of a caller. A race is held at each level, among all the candidates
// that demand no more, so that one tuning answers every constraint.
struct ConstraintLevel {
  // The workspace, rounded up to a power of two, and to 1 KiB unless it is 0.
  uint64_t workspace_bytes;
  bool nondeterministic;
  bool reduced_precision;
  bool outside_heuristic_list;

  // What a caller who sets no constraints accepts.
  static ConstraintLevel Usual() { return {UINT64_MAX, false, false, true}; }
  static ConstraintLevel Any() { return {UINT64_MAX, true, true, true}; }
  static ConstraintLevel Of(const v1::Candidate& candidate);
  bool Admits(const ConstraintLevel& other) const;
  auto operator<=>(const ConstraintLevel&) const = default;
};

// Times are divided by the device's slowness when they were taken.
struct CandidateState {
  v1::Candidate candidate;
  ConstraintLevel level;
  // 0 until it has run.
  double warm_up_us = 0;
  std::vector<double> samples_us;
  // Of the samples or, with none, the warm-up.
  Estimate estimate;
  // Its time when the screen ended.
  double screened_us = 0;
  // The device was throttled or shared during its warm-up.
  bool warm_up_disturbed = false;
  // Taken once the race is over.
  std::vector<double> fresh_us;
  // Its place in the listing.
  size_t position = 0;
  // Among those that the screen has to try.
  int number = 0;
  bool hinted = false;
  bool started = false;
  bool checked = false;
  bool failed = false;
  // As in v1::Measurement.
  bool includes_launch = false;
  // So many others are faster that it cannot enter the race. Its candidate has been freed.
  bool retired = false;

  // A caller who sets no constraints accepts it.
  bool IsUsual() const { return ConstraintLevel::Usual().Admits(level); }
  bool Measured() const { return warm_up_us > 0 && !failed; }
  bool Active() const { return Measured() && !retired; }
};

// At each level, this many of the screened candidates enter the race.
inline constexpr size_t kRaceEntrants = 384;
// The most candidates that go to the device at once, and about how long they should take.
inline constexpr size_t kLargestBatch = 64;
inline constexpr double kBatchSeconds = 0.01;

// A candidate this many times slower than the leader is not timed again and again.
inline constexpr double kFarSlower = 10;

// Of the sweep. The second is for benchmarks to compare with.
enum class Order : uint8_t { kByModel, kByEngine };

using ProgressCallback = std::function<void(const v1::Progress&)>;

// A candidate that fails in any operation is marked so, which puts it out of the search.
class CandidateSet {
 public:
  enum class Purpose : uint8_t { kWarmUp, kSample, kFresh };
  // Some runs of one candidate. They add to its warm-up, its samples or its fresh samples.
  struct Run {
    CandidateState* state;
    Purpose purpose;
    int runs;
  };

  CandidateSet(Profiler& profiler, double budget_s, bool short_race, ProgressCallback on_progress);

  // The reference stays valid. A known-bad candidate fails at once.
  CandidateState& Add(v1::Candidate candidate);

  // Takes the runs in order, a batch at a time. It passes over those that would end after the
  // deadline, and returns whether there were none.
  absl::StatusOr<bool> Measure(absl::Span<const Run> runs, double deadline_s = INFINITY);
  // Runs one candidate without a pause. The samples are as the device gave them, and empty if it
  // failed.
  absl::StatusOr<std::vector<double>> Sustain(CandidateState& state, int samples);
  // Returns whether the candidate passes. It is checked at most once.
  absl::StatusOr<bool> Check(CandidateState& state);

  // Runs the control. If the device's pace has taken a step, the samples since the last call may
  // lie on either side of it, and are taken again. The calls above do this now and then; a phase
  // does it before it decides anything.
  absl::Status TrackDrift();
  // Retires the candidates that cannot enter the race at any level, nor be kept as the best of
  // their engine. A sweep may have a million.
  void RetireLosers();
  // Drops every candidate's samples. Its time stays, as if from one sample. From now on, samples
  // are taken back to back.
  void EndScreen();
  // Puts the screen's times of the candidates that have no new sample on the scale of those that
  // have.
  void RescaleUnraced();

  // Whether that many runs, or the check, would end by then.
  bool Affords(const CandidateState& state, int runs, double deadline_s) const;
  bool AffordsCheck(const CandidateState& state, double deadline_s) const;

  // The fastest checked candidate that `level` admits, or null.
  CandidateState* Leader(const ConstraintLevel& level) const;
  // The time of the fastest checked candidate; infinite if there is none.
  double BestTimeUs() const;
  // The deviation of one sample over its time, pooled over all candidates.
  double RelativeNoise() const;
  // The same, but worked out afresh only as the samples grow by half.
  double RecentNoise();
  // The levels that a caller's constraints can select and that admit some candidate active.
  std::vector<ConstraintLevel> Levels() const;

  // A new order for each pass, so that no candidate always follows the same one.
  void Shuffle(std::vector<CandidateState*>& states);
  void SetPhase(v1::Progress::Phase phase);

  Profiler& profiler() { return profiler_; }
  // Each phase then does less.
  bool short_race() const { return short_race_; }
  std::deque<CandidateState>& states() { return states_; }
  // Those that are active, in the order of their listing once the screen has ended.
  std::vector<CandidateState*> Active() const;
  // As in v1::TuningResult.
  const std::vector<v1::Failure>& failures() const { return failures_; }
  int failed() const { return failed_; }
  // By it, a candidate's time becomes one on the device as it is now.
  double slowness() const { return drift_.slowness(); }
  // The gain did not hold still while it was measured.
  void NoteUnsteady() { unsteady_ = profiler_.HeedsLoad(); }
  // That, or over a tenth of all the samples, or of the fresh ones, were disturbed.
  bool noisy() const { return unsteady_ || all_.Noisy() || fresh_.Noisy(); }

 private:
  struct SampleCounts {
    size_t runs = 0;
    size_t disturbed = 0;

    void Add(const Outcome& outcome);
    bool Noisy() const { return disturbed * 10 > runs; }
  };

  absl::Status MeasureBatch(absl::Span<const Run> batch);
  void File(const Run& run, const Outcome& outcome);
  absl::Status ChooseControl();
  // Adds to `samples_us`, as they come from the device. A control that fails is one no more.
  absl::StatusOr<bool> RunControl(int runs, std::vector<double>& samples_us);
  absl::Status MeasureAgain(const std::vector<Run>& runs);
  bool Accept(CandidateState& state, const Outcome& outcome);
  void Report();

  Profiler& profiler_;
  const double budget_s_;
  const bool short_race_;
  ProgressCallback on_progress_;
  std::deque<CandidateState> states_;
  // Those that have run and are not retired. Some may have failed since.
  std::vector<CandidateState*> ran_;
  std::vector<CandidateState*> checked_;
  std::vector<v1::Failure> failures_;
  int failed_ = 0;
  int known_bad_ = 0;
  wire::Pattern pattern_ = wire::SINGLE;
  v1::Progress progress_;
  double reported_at_s_ = -1;
  SampleCounts all_;
  SampleCounts fresh_;
  bool unsteady_ = false;
  DriftTracker drift_;
  // Null while no checked candidate is quick enough to be it.
  CandidateState* control_ = nullptr;
  // Those since the control last ran.
  std::vector<Run> unconfirmed_;
  // What RelativeNoise says while there are few samples.
  double earlier_noise_ = 0.05;
  double recent_noise_ = 0;
  size_t noise_due_at_run_ = 0;
  // What the last check took beyond one run.
  double check_overhead_s_ = 0;
  std::mt19937 random_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_CANDIDATE_SET_H_
