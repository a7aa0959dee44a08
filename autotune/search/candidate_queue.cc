#include "autotune/search/candidate_queue.h"

#include <algorithm>
#include <cmath>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

constexpr int kSuggestionsInShortRace = 8;

bool IsSuggested(const CandidateState* state) { return state->candidate.has_heuristic_rank(); }

CandidateState* PopFrom(std::deque<CandidateState*>& queue) {
  CandidateState* first = queue.front();
  queue.pop_front();
  return first;
}

}  // namespace

CandidateQueue::CandidateQueue(CandidateSet& candidates, const v1::SearchOptions& options,
                               Order order, double deadline_s)
    : candidates_(candidates) {
  for (const v1::AlgorithmProto& hint : options.hints()) {
    hints_.insert(AlgorithmKey(hint));
    hinted_engines_.insert(hint.algo_id());
  }
  if (order == Order::kByModel) ranker_.emplace(candidates.profiler(), deadline_s);
}

void CandidateQueue::Push(CandidateState& state) {
  ++size_;
  const v1::Candidate& candidate = state.candidate;
  state.hinted = hinted_engines_.contains(candidate.algorithm().algo_id()) &&
                 hints_.contains(AlgorithmKey(candidate.algorithm()));
  if (state.hinted && !candidate.runtime_compiled()) hinted_.push_back(&state);
  const bool swept = !IsSuggested(&state) && !candidate.runtime_compiled() && !state.hinted;
  if (ranker_) ranker_->Add(state, swept);
  if (swept) {
    engines_[candidate.algorithm().algo_id()].waiting.push_back(&state);
  } else if (IsSuggested(&state)) {
    ranked_.push_back(&state);
  } else if (candidate.runtime_compiled()) {
    compiled_.push_back(&state);
  }
}

void CandidateQueue::Learn(const CandidateState& state) {
  if (ranker_) ranker_->Learn(state);
  double& best_us = engines_[state.candidate.algorithm().algo_id()].best_us;
  if (!state.failed) best_us = std::min(best_us, state.estimate.time_us);
}

absl::StatusOr<CandidateState*> CandidateQueue::Pop(double wait_s) {
  ASSIGN_OR_RETURN(CandidateState* const state, Choose(wait_s));
  if (state == nullptr) return nullptr;
  --size_;
  state->started = true;
  double& best_us = engines_[state->candidate.algorithm().algo_id()].best_us;
  if (best_us == 0) best_us = INFINITY;
  if (ranker_) ranker_->Start(*state);
  return state;
}

bool CandidateQueue::IsInShortRace(const CandidateState& suggestion) const {
  const v1::Candidate& candidate = suggestion.candidate;
  return suggestion.hinted ||
         (candidate.heuristic_rank() < kSuggestionsInShortRace && !candidate.runtime_compiled() &&
          hinted_engines_.contains(candidate.algorithm().algo_id()));
}

CandidateState* CandidateQueue::NextSuggestionOrHint() {
  for (;;) {
    for (std::deque<CandidateState*>* queue : {&ranked_, &hinted_}) {
      while (!queue->empty() && queue->front()->started) queue->pop_front();
    }
    const bool has_default = candidates_.Leader(ConstraintLevel::Usual()) != nullptr;
    if (!hinted_.empty() && (has_default || ranked_.empty())) return PopFrom(hinted_);
    if (ranked_.empty()) return nullptr;
    CandidateState* const first = PopFrom(ranked_);
    // Until there is a default, the first pick is wanted too, and no other that rounds as it does.
    const bool needed = !has_default && (ConstraintLevel::Usual().Admits(first->level) ||
                                         candidates_.Leader(ConstraintLevel::Any()) == nullptr);
    if (candidates_.short_race() && !needed && !IsInShortRace(*first)) {
      --size_;
    } else if (first->candidate.runtime_compiled() && candidates_.Leader(first->level) != nullptr) {
      // A suggestion is waited for only if it may be the default.
      compiled_.insert(std::ranges::find_if_not(compiled_, IsSuggested), first);
    } else {
      return first;
    }
  }
}

absl::StatusOr<CandidateState*> CandidateQueue::Choose(double wait_s) {
  if (CandidateState* const next = NextSuggestionOrHint()) return next;
  Engine* best = nullptr;
  for (auto& [id, engine] : engines_) {
    while (!engine.waiting.empty() && engine.waiting.front()->started) engine.waiting.pop_front();
    if (!engine.waiting.empty() && (best == nullptr || engine.best_us < best->best_us)) {
      best = &engine;
    }
  }
  if (!compiled_.empty()) {
    ASSIGN_OR_RETURN(const bool ready, candidates_.profiler().Ready(compiled_.front()->candidate,
                                                                    best == nullptr ? wait_s : 0));
    if (ready) return PopFrom(compiled_);
  }
  if (best == nullptr) return nullptr;
  CandidateState* const proposed = ranker_ && best->best_us > 0 ? ranker_->Propose() : nullptr;
  return proposed != nullptr ? proposed : PopFrom(best->waiting);
}

}  // namespace autotune
