// The state of one search, which its phases share: every candidate and what is known of it.
#ifndef AUTOTUNE_SEARCH_FIELD_H_
#define AUTOTUNE_SEARCH_FIELD_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/search/profiler.h"
#include "autotune/search/statistics.h"
#include "autotune/v1/result.pb.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// What a candidate demands of a caller. A race is held at each level, among all the candidates
// that demand no more, so that one tuning answers every constraint.
struct Level {
  // The workspace, rounded up to a power of two, and to 1 KiB unless it is 0.
  uint64_t workspace_bytes;
  bool nondeterministic;
  bool reduced_precision;
  bool outside_xla_list;

  static Level Of(const v1::Candidate& candidate);
  bool Admits(const Level& other) const;
  auto operator<=>(const Level&) const = default;
};

struct Runner {
  v1::Candidate candidate;
  Level level;
  // 0 until it has run.
  double warm_up_us = 0;
  std::vector<double> samples_us;
  // Of the samples or, with none, the warm-up.
  Estimate estimate;
  bool checked = false;
  bool failed = false;

  bool InPlay() const { return warm_up_us > 0 && !failed; }
};

// A candidate this many times slower than the leader is not timed again and again.
inline constexpr double kFarSlower = 10;

using ProgressCallback = std::function<void(const v1::Progress&)>;

// The operations that run a candidate return false if it failed, which puts it out of the search.
class Field {
 public:
  Field(Profiler& profiler, ProgressCallback on_progress);

  // The reference stays valid. A known-bad candidate fails at once.
  Runner& Add(v1::Candidate candidate);

  absl::StatusOr<bool> WarmUp(Runner& runner);
  // Adds to the runner's samples.
  absl::StatusOr<bool> Sample(Runner& runner, int runs);
  // Adds to `samples_us` only.
  absl::StatusOr<bool> SampleAside(Runner& runner, int runs, std::vector<double>& samples_us);
  // At most once for each runner.
  absl::StatusOr<bool> Check(Runner& runner);

  // The fastest checked runner that `level` admits, or null.
  const Runner* Leader(const Level& level) const;
  // The time of the fastest checked runner; infinite if there is none.
  double BestTimeUs() const;
  // The deviation of one sample over its time, pooled over all runners.
  double RelativeNoise() const;
  // The levels that a caller's constraints can select and that admit some runner in play.
  std::vector<Level> Levels() const;

  // A new order for each pass, so that no runner always follows the same one.
  void Shuffle(std::vector<Runner*>& runners);
  void SetPhase(v1::Progress::Phase phase);

  Profiler& profiler() { return profiler_; }
  std::deque<Runner>& runners() { return runners_; }
  const std::vector<v1::Failure>& failures() const { return failures_; }
  bool noisy() const { return noisy_runs_ * 10 > runs_; }

 private:
  bool Accept(Runner& runner, const Outcome& outcome);
  void Report();

  Profiler& profiler_;
  ProgressCallback on_progress_;
  std::deque<Runner> runners_;
  std::vector<const Runner*> checked_;
  std::vector<v1::Failure> failures_;
  v1::Progress progress_;
  double reported_at_s_ = -1;
  size_t runs_ = 0;
  size_t noisy_runs_ = 0;
  std::mt19937 random_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_FIELD_H_
