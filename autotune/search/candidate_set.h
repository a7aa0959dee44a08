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

// A ConstraintLevel is what a candidate demands of a caller. A race is held at each level, among
// all the candidates that demand no more, so that one tuning answers every constraint.
struct ConstraintLevel {
  // The workspace is rounded up to a power of two, and to at least 1 KiB unless it is 0.
  uint64_t workspace_bytes;
  bool nondeterministic;
  bool reduced_precision;
  bool outside_heuristic_list;

  // Returns the level that a caller who sets no constraints accepts.
  static ConstraintLevel Usual() { return {UINT64_MAX, false, false, true}; }
  static ConstraintLevel Any() { return {UINT64_MAX, true, true, true}; }
  static ConstraintLevel Of(const v1::Candidate& candidate);
  bool Admits(const ConstraintLevel& other) const;
  auto operator<=>(const ConstraintLevel&) const = default;
};

// Holds what is known of one candidate. Each time is divided by the device's slowness when taken.
struct CandidateState {
  v1::Candidate candidate;
  ConstraintLevel level;
  // The warm-up time is 0 until the candidate has run.
  double warm_up_us = 0;
  std::vector<double> samples_us;
  // The estimate comes from the samples or, if there are none, from the warm-up.
  Estimate estimate;
  // This is the candidate's time at the end of the screen.
  double screened_us = 0;
  // The device was throttled or shared during its warm-up.
  bool warm_up_disturbed = false;
  // Fresh samples are taken once the race is over.
  std::vector<double> fresh_us;
  // The position is the candidate's index in the listing.
  size_t position = 0;
  // The number is the candidate's index in the AsyncRanker.
  int number = 0;
  bool hinted = false;
  bool started = false;
  bool checked = false;
  bool failed = false;
  // v1::Measurement explains this flag.
  bool includes_launch = false;
  // A retired candidate has too many faster rivals to enter the race. Its proto has been freed.
  bool retired = false;

  // Returns whether a caller who sets no constraints accepts the candidate.
  bool IsUsual() const { return ConstraintLevel::Usual().Admits(level); }
  bool Measured() const { return warm_up_us > 0 && !failed; }
  bool Active() const { return Measured() && !retired; }
};

// At each level, this many of the screened candidates enter the race.
inline constexpr size_t kRaceEntrants = 384;
// A batch for the device has at most this many candidates, and should take about this long.
inline constexpr size_t kLargestBatch = 64;
inline constexpr double kBatchSeconds = 0.01;

// A candidate this many times slower than the leader is not timed again and again.
inline constexpr double kFarSlower = 10;

// Selects the order of the sweep. kByEngine is a baseline for benchmarks.
enum class Order : uint8_t { kByModel, kByEngine };

using ProgressCallback = std::function<void(const v1::Progress&)>;

// Owns and measures the candidates. One that fails in any call is marked so and leaves the search.
class CandidateSet {
 public:
  enum class Purpose : uint8_t { kWarmUp, kSample, kFresh };
  // A Run adds to the warm-up, the samples or the fresh samples of one candidate.
  struct Run {
    CandidateState* state;
    Purpose purpose;
    int runs;
  };

  CandidateSet(Profiler& profiler, double budget_s, bool short_race, ProgressCallback on_progress);

  // Adds a candidate, and returns a reference that stays valid. A known-bad one fails at once.
  CandidateState& Add(v1::Candidate candidate);

  // Takes the runs in order, a batch at a time. Skips those that would end after the deadline, and
  // returns true if it skipped none.
  absl::StatusOr<bool> Measure(absl::Span<const Run> runs, double deadline_s = INFINITY);
  // Runs one candidate without a pause. Returns its samples without correction for drift, or none
  // if it failed.
  absl::StatusOr<std::vector<double>> Sustain(CandidateState& state, int samples);
  // Returns whether the candidate passes. It is checked at most once.
  absl::StatusOr<bool> Check(CandidateState& state);

  // Runs the control (see DriftTracker). If the device's speed has taken a step, the samples since
  // the last call may lie on either side of it, and are taken again. Measure calls this now and
  // then; a phase calls it before it decides anything.
  absl::Status TrackDrift();
  // Retires the candidates that cannot enter the race at any level, nor be kept as the best of
  // their engine. A sweep may have a million.
  void RetireLosers();
  // Drops every candidate's samples, but keeps its time as if from one sample. Later samples are
  // taken back to back.
  void EndScreen();
  // Puts the screen's times of the candidates that have no new sample on the scale of those that
  // have.
  void RescaleUnraced();

  // These return whether that many runs, or the check, would end by the deadline.
  bool Affords(const CandidateState& state, int runs, double deadline_s) const;
  bool AffordsCheck(const CandidateState& state, double deadline_s) const;

  // Returns the fastest checked candidate that `level` admits, or null.
  CandidateState* Leader(const ConstraintLevel& level) const;
  // Returns the time of the fastest checked candidate, or infinity if there is none.
  double BestTimeUs() const;
  // Returns the standard deviation of one sample relative to its time, pooled over all candidates.
  double RelativeNoise() const;
  // Returns a cached RelativeNoise, which is recomputed when the samples have grown by half.
  double RecentNoise();
  // Returns the levels that constraints can select and that admit some active candidate.
  std::vector<ConstraintLevel> Levels() const;

  // Shuffles the order of a pass, so that no candidate always follows the same one.
  void Shuffle(std::vector<CandidateState*>& states);
  void SetPhase(v1::Progress::Phase phase);

  Profiler& profiler() { return profiler_; }
  // In a short race, each phase does less.
  bool short_race() const { return short_race_; }
  std::deque<CandidateState>& states() { return states_; }
  // Returns the active candidates. Once the screen has ended, they are in listing order.
  std::vector<CandidateState*> Active() const;
  // Returns the failures to store in v1::TuningResult. The list is capped, but failed() is not.
  const std::vector<v1::Failure>& failures() const { return failures_; }
  int failed() const { return failed_; }
  // Returns the factor that turns a candidate's time into its time on the device at present.
  double slowness() const { return drift_.slowness(); }
  // Records that the winner's gain changed while it was measured.
  void NoteUnsteady() { unsteady_ = profiler_.HeedsLoad(); }
  // Returns whether it did, or over a tenth of all samples or of the fresh ones were disturbed.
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
  // Appends the control's raw times to `samples_us`. If it fails, drops it and returns false.
  absl::StatusOr<bool> RunControl(int runs, std::vector<double>& samples_us);
  absl::Status MeasureAgain(const std::vector<Run>& runs);
  bool Accept(CandidateState& state, const Outcome& outcome);
  void Report();

  Profiler& profiler_;
  const double budget_s_;
  const bool short_race_;
  ProgressCallback on_progress_;
  std::deque<CandidateState> states_;
  // These candidates have run and are not retired. Some may have failed since.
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
  // The control is null while no checked candidate is quick enough to serve as one.
  CandidateState* control_ = nullptr;
  // These runs were taken since the control last ran.
  std::vector<Run> unconfirmed_;
  // RelativeNoise returns this value while there are few samples.
  double earlier_noise_ = 0.05;
  double recent_noise_ = 0;
  size_t noise_due_at_run_ = 0;
  // The last check took this much longer than one run.
  double check_overhead_s_ = 0;
  std::mt19937 random_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_CANDIDATE_SET_H_
