#include "autotune/search/untried.h"

#include <algorithm>
#include <cmath>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

constexpr int kSuggestionsInShortRace = 8;

bool IsSuggested(const Runner* runner) { return runner->candidate.has_heuristic_rank(); }

Runner* PopFrom(std::deque<Runner*>& queue) {
  Runner* first = queue.front();
  queue.pop_front();
  return first;
}

}  // namespace

Untried::Untried(Field& field, const v1::SearchOptions& options, Order order, double deadline_s)
    : field_(field) {
  for (const v1::AlgorithmProto& hint : options.hints()) {
    hints_.insert(AlgorithmKey(hint));
    hinted_engines_.insert(hint.algo_id());
  }
  if (order == Order::kByModel) guide_.emplace(field.profiler(), deadline_s);
}

void Untried::Push(Runner& runner) {
  ++size_;
  const v1::Candidate& candidate = runner.candidate;
  runner.hinted = hinted_engines_.contains(candidate.algorithm().algo_id()) &&
                  hints_.contains(AlgorithmKey(candidate.algorithm()));
  if (runner.hinted && !candidate.runtime_compiled()) hinted_.push_back(&runner);
  const bool swept = !IsSuggested(&runner) && !candidate.runtime_compiled() && !runner.hinted;
  if (guide_) guide_->Add(runner, swept);
  if (swept) {
    engines_[candidate.algorithm().algo_id()].waiting.push_back(&runner);
  } else if (IsSuggested(&runner)) {
    ranked_.push_back(&runner);
  } else if (candidate.runtime_compiled()) {
    compiled_.push_back(&runner);
  }
}

void Untried::Learn(const Runner& runner) {
  if (guide_) guide_->Learn(runner);
  double& best_us = engines_[runner.candidate.algorithm().algo_id()].best_us;
  if (!runner.failed) best_us = std::min(best_us, runner.estimate.time_us);
}

absl::StatusOr<Runner*> Untried::Pop(double wait_s) {
  ASSIGN_OR_RETURN(Runner* const runner, Choose(wait_s));
  if (runner == nullptr) return nullptr;
  --size_;
  runner->started = true;
  double& best_us = engines_[runner->candidate.algorithm().algo_id()].best_us;
  if (best_us == 0) best_us = INFINITY;
  if (guide_) guide_->Start(*runner);
  return runner;
}

bool Untried::IsInShortRace(const Runner& suggestion) const {
  const v1::Candidate& candidate = suggestion.candidate;
  return suggestion.hinted ||
         (candidate.heuristic_rank() < kSuggestionsInShortRace && !candidate.runtime_compiled() &&
          hinted_engines_.contains(candidate.algorithm().algo_id()));
}

Runner* Untried::NextSuggestionOrHint() {
  for (;;) {
    for (std::deque<Runner*>* queue : {&ranked_, &hinted_}) {
      while (!queue->empty() && queue->front()->started) queue->pop_front();
    }
    const bool has_default = field_.Leader(Level::Usual()) != nullptr;
    if (!hinted_.empty() && (has_default || ranked_.empty())) return PopFrom(hinted_);
    if (ranked_.empty()) return nullptr;
    Runner* const first = PopFrom(ranked_);
    // Until there is a default, the first pick is wanted too, and no other that rounds as it does.
    const bool needed = !has_default && (Level::Usual().Admits(first->level) ||
                                         field_.Leader(Level::Any()) == nullptr);
    if (field_.short_race() && !needed && !IsInShortRace(*first)) {
      --size_;
    } else if (first->candidate.runtime_compiled() && field_.Leader(first->level) != nullptr) {
      // A suggestion is waited for only if it may be the default.
      compiled_.insert(std::ranges::find_if_not(compiled_, IsSuggested), first);
    } else {
      return first;
    }
  }
}

absl::StatusOr<Runner*> Untried::Choose(double wait_s) {
  if (Runner* const next = NextSuggestionOrHint()) return next;
  Engine* best = nullptr;
  for (auto& [id, engine] : engines_) {
    while (!engine.waiting.empty() && engine.waiting.front()->started) engine.waiting.pop_front();
    if (!engine.waiting.empty() && (best == nullptr || engine.best_us < best->best_us)) {
      best = &engine;
    }
  }
  if (!compiled_.empty()) {
    ASSIGN_OR_RETURN(const bool ready, field_.profiler().Ready(compiled_.front()->candidate,
                                                               best == nullptr ? wait_s : 0));
    if (ready) return PopFrom(compiled_);
  }
  if (best == nullptr) return nullptr;
  Runner* const proposed = guide_ && best->best_us > 0 ? guide_->Propose() : nullptr;
  return proposed != nullptr ? proposed : PopFrom(best->waiting);
}

}  // namespace autotune
