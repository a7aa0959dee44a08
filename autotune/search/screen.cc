#include <algorithm>
#include <cmath>
#include <deque>
#include <map>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// The candidates not yet tried. The library's own list goes first, in its order. Then comes the
// sweep: one of each untried engine, then the engine that has run fastest so far. One that must be
// compiled takes its turn when its plan is ready.
class Untried {
 public:
  explicit Untried(Field& field) : field_(field) {}

  void Push(Runner& runner) {
    ++size_;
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

  bool empty() const { return size_ == 0; }

  // Null if all that is left is still being built after `wait_s`.
  absl::StatusOr<Runner*> Pop(double wait_s) {
    // A suggestion is waited for only if it may be the default.
    while (!ranked_.empty()) {
      Runner* first = ranked_.front();
      if (!first->candidate.runtime_compiled() || field_.Leader(first->level) == nullptr) {
        return PopFrom(ranked_);
      }
      compiled_.insert(std::ranges::find_if_not(compiled_, IsRanked), first);
      ranked_.pop_front();
    }
    Engine* best = nullptr;
    for (auto& [id, engine] : engines_) {
      if (!engine.waiting.empty() && (best == nullptr || engine.best_us < best->best_us)) {
        best = &engine;
      }
    }
    if (!compiled_.empty()) {
      ASSIGN_OR_RETURN(const bool ready, field_.profiler().Ready(compiled_.front()->candidate,
                                                                 best == nullptr ? wait_s : 0));
      if (ready) return PopFrom(compiled_);
    }
    return best == nullptr ? nullptr : PopFrom(best->waiting);
  }

 private:
  struct Engine {
    double best_us = 0;
    std::deque<Runner*> waiting;
  };

  static bool IsRanked(const Runner* runner) { return runner->candidate.has_heuristic_rank(); }

  Runner* PopFrom(std::deque<Runner*>& queue) {
    --size_;
    Runner* first = queue.front();
    queue.pop_front();
    return first;
  }

  Field& field_;
  size_t size_ = 0;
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
    const double time_us = runner.estimate.time_us;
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

absl::Status Try(Field& field, Runner& runner, WarmUpTrust& trust, double deadline_s) {
  ASSIGN_OR_RETURN(bool alive, field.WarmUp(runner));
  if (!alive) return absl::OkStatus();
  const Runner* leader = field.Leader(runner.level);
  const double leader_us = leader == nullptr ? INFINITY : leader->estimate.time_us;
  const bool ranked = runner.candidate.has_heuristic_rank();

  if (!IsHopeless(runner, field.BestTimeUs()) && field.Affords(runner, 2, deadline_s)) {
    const bool calibrates = ranked || trust.WantsSample();
    if (!calibrates && !runner.warm_up_disturbed &&
        runner.warm_up_us - trust.allowance_us() > 1.2 * leader_us) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(alive, field.Sample(runner, 1));
    if (alive && calibrates) trust.Learn(runner, field.BestTimeUs());
    // One interrupted run must not lose a candidate that its warm-up or its library speaks for,
    // and one lucky run must not make a leader.
    const double time_us = runner.estimate.time_us;
    const bool doubtful = time_us > 1.15 * runner.warm_up_us || (ranked && time_us < 4 * leader_us);
    const int more = time_us < leader_us ? 3 : 1;
    if (alive && (doubtful || time_us < leader_us) && field.Affords(runner, more + 1, deadline_s)) {
      ASSIGN_OR_RETURN(alive, field.Sample(runner, more));
    }
  }
  const bool leads = alive && runner.estimate.time_us < leader_us;
  return leads && field.AffordsCheck(runner, deadline_s) ? field.Check(runner).status()
                                                         : absl::OkStatus();
}

}  // namespace

absl::StatusOr<Listing> Screen(Field& field, double deadline_s, double grace_s) {
  Profiler& profiler = field.profiler();
  Untried untried(field);
  WarmUpTrust trust;
  Listing listing;
  for (;;) {
    const double limit_s = deadline_s + (field.Leader(Level::Usual()) == nullptr ? grace_s : 0);
    const double left_s = limit_s - profiler.ElapsedSeconds();
    const double wait_s = std::clamp(left_s, 0.0, 0.02);
    if (!listing.done) {
      ASSIGN_OR_RETURN(listing, profiler.List(untried.empty() ? wait_s : 0));
      for (v1::Candidate& candidate : std::exchange(listing.candidates, {})) {
        if (Runner& runner = field.Add(std::move(candidate)); !runner.failed) untried.Push(runner);
      }
    }
    if (untried.empty() && listing.done) break;
    if (left_s <= 0) {
      listing.cut_short = true;
      break;
    }
    ASSIGN_OR_RETURN(Runner* const runner, untried.Pop(wait_s));
    if (runner == nullptr) continue;
    RETURN_IF_ERROR(Try(field, *runner, trust, deadline_s));
    untried.Learn(*runner);
  }
  RETURN_IF_ERROR(field.KeepPace());
  return listing;
}

}  // namespace autotune
