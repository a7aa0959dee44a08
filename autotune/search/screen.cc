#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// Runtime-compiled candidates take seconds each to build, so this many are built together.
constexpr size_t kBuildBatch = 16;

// The candidates not yet tried. The library's own list goes first, in its order. Then comes the
// sweep: one of each untried engine, then the engine that has run fastest so far. What must be
// compiled goes last.
class Backlog {
 public:
  void Push(Runner& runner) {
    const v1::Candidate& candidate = runner.candidate;
    if (candidate.has_heuristic_rank()) {
      ranked_.push_back(&runner);
    } else if (candidate.runtime_compiled()) {
      compiled_.push_back(&runner);
    } else {
      engines_[candidate.algorithm().algo_id()].waiting.push_back(&runner);
    }
  }

  void Learn(const Runner& runner) {
    double& best_us = engines_[runner.candidate.algorithm().algo_id()].best_us;
    const double time_us = runner.failed ? INFINITY : runner.estimate.time_us;
    best_us = best_us == 0 ? time_us : std::min(best_us, time_us);
  }

  // The queue to take from next, or null.
  std::deque<Runner*>* Next() {
    if (!ranked_.empty()) return &ranked_;
    Engine* best = nullptr;
    for (auto& [id, engine] : engines_) {
      if (!engine.waiting.empty() && (best == nullptr || engine.best_us < best->best_us)) {
        best = &engine;
      }
    }
    if (best != nullptr) return &best->waiting;
    return compiled_.empty() ? nullptr : &compiled_;
  }

 private:
  struct Engine {
    double best_us = 0;
    std::deque<Runner*> waiting;
  };

  std::deque<Runner*> ranked_;
  std::map<int64_t, Engine> engines_;
  std::deque<Runner*> compiled_;
};

// Running each candidate twice would cost more than the whole race, so the warm-up is all that a
// clear loser gets. That is fair only as far as warm-ups tell the truth on this device. This class
// learns by how much they overstate, from candidates that are timed whatever their warm-up says.
class WarmUpTrust {
 public:
  bool WantsSample() { return excess_.size() < kFewest || ++since_sample_ >= kEvery; }

  void Learn(const Runner& runner, double leader_us) {
    since_sample_ = 0;
    const double time_us = runner.samples_us.front();
    // Noise grows with the time, and only its size near the leader's time matters.
    excess_.push_back((runner.warm_up_us - time_us) * std::min(1.0, leader_us / time_us));
    allowance_us_ = excess_.size() < kFewest ? INFINITY : std::max(Quantile(excess_, 0.9), 0.0);
  }

  double allowance_us() const { return allowance_us_; }

 private:
  static constexpr size_t kFewest = 32;
  static constexpr int kEvery = 64;

  std::vector<double> excess_;
  int since_sample_ = 0;
  double allowance_us_ = INFINITY;
};

// A warm-up is never this much longer than a run, on top of kFarSlower.
constexpr double kOneTimeCostUs = 20e3;

bool IsHopeless(const Runner& runner, double leader_us) {
  return runner.warm_up_us > kFarSlower * leader_us + kOneTimeCostUs;
}

absl::Status Try(Field& field, Runner& runner, WarmUpTrust& trust) {
  ASSIGN_OR_RETURN(bool alive, field.WarmUp(runner));
  if (!alive) return absl::OkStatus();
  const Runner* leader = field.Leader(runner.level);
  const double leader_us = leader == nullptr ? INFINITY : leader->estimate.time_us;
  const bool ranked = runner.candidate.has_heuristic_rank();

  if (!IsHopeless(runner, field.BestTimeUs())) {
    const bool calibrates = ranked || trust.WantsSample();
    if (!calibrates && runner.warm_up_us - trust.allowance_us() > 1.2 * leader_us) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(alive, field.Sample(runner, 1));
    if (alive && calibrates) trust.Learn(runner, field.BestTimeUs());
    // One interrupted run must not lose a candidate that its warm-up or its library speaks for,
    // and one lucky run must not make a leader.
    const double time_us = runner.estimate.time_us;
    const bool doubtful = time_us > 1.15 * runner.warm_up_us || (ranked && time_us < 4 * leader_us);
    if (alive && (doubtful || time_us < leader_us)) {
      ASSIGN_OR_RETURN(alive, field.Sample(runner, time_us < leader_us ? 3 : 1));
    }
  }
  if (alive && runner.estimate.time_us < leader_us) return field.Check(runner).status();
  return absl::OkStatus();
}

// Returns how many of the queue's first candidates need no further preparing.
absl::StatusOr<size_t> PrepareAhead(Profiler& profiler, const std::deque<Runner*>& queue) {
  std::vector<const v1::Candidate*> batch;
  for (const Runner* runner : queue) {
    if (batch.size() == kBuildBatch) break;
    if (runner->candidate.runtime_compiled()) batch.push_back(&runner->candidate);
  }
  RETURN_IF_ERROR(profiler.Prepare(batch));
  return batch.size();
}

}  // namespace

absl::StatusOr<bool> Screen(Field& field, double deadline_s, double grace_s) {
  Profiler& profiler = field.profiler();
  Backlog backlog;
  WarmUpTrust trust;
  Listing listing;
  size_t prepared = 0;
  for (;;) {
    const double limit_s = deadline_s + (std::isinf(field.BestTimeUs()) ? grace_s : 0);
    const double left_s = limit_s - profiler.ElapsedSeconds();
    if (!listing.done) {
      ASSIGN_OR_RETURN(listing,
                       profiler.List(backlog.Next() != nullptr ? 0 : std::clamp(left_s, 0.0, 0.1)));
      for (v1::Candidate& candidate : listing.candidates) {
        if (Runner& runner = field.Add(std::move(candidate)); !runner.failed) backlog.Push(runner);
      }
    }
    std::deque<Runner*>* queue = backlog.Next();
    if (queue == nullptr && listing.done) return !listing.cut_short;
    if (left_s <= 0) return false;
    if (queue == nullptr) continue;

    Runner& runner = *queue->front();
    if (runner.candidate.runtime_compiled()) {
      if (prepared == 0) {
        ASSIGN_OR_RETURN(prepared, PrepareAhead(profiler, *queue));
      }
      --prepared;
    }
    queue->pop_front();
    RETURN_IF_ERROR(Try(field, runner, trust));
    backlog.Learn(runner);
  }
}

}  // namespace autotune
