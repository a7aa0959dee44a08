#ifndef AUTOTUNE_SEARCH_CANDIDATE_QUEUE_H_
#define AUTOTUNE_SEARCH_CANDIDATE_QUEUE_H_

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/search/async_ranker.h"
#include "autotune/search/candidate_set.h"

namespace autotune {

// Orders the untried candidates: the library's default, the hints, then the rest of the library's
// own list. The sweep follows: one of each untried engine, then what the ranker proposes or, if it
// has no proposal, the next of the engine that has run fastest so far. A candidate that must be
// compiled takes its turn when its plan is ready.
//
// A short race skips the library's list, except for its first few entries of hinted engines.
class CandidateQueue {
 public:
  CandidateQueue(CandidateSet& candidates, const v1::SearchOptions& options, Order order,
                 double deadline_s);

  void Push(CandidateState& state);
  // Records the time of a candidate that Pop returned. Call it once the candidate has run.
  void Learn(const CandidateState& state);
  // Returns whether the next candidate may be a suggestion or a hint.
  bool has_ranked() const { return !ranked_.empty() || !hinted_.empty(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // Returns the next candidate, or null if the rest are skipped or still compiling after `wait_s`.
  absl::StatusOr<CandidateState*> Pop(double wait_s);

 private:
  struct Engine {
    // The best time is 0 until Pop has returned one of the engine's candidates.
    double best_us = 0;
    std::deque<CandidateState*> waiting;
  };

  absl::StatusOr<CandidateState*> Choose(double wait_s);
  CandidateState* NextSuggestionOrHint();
  bool IsInShortRace(const CandidateState& suggestion) const;

  CandidateSet& candidates_;
  size_t size_ = 0;
  std::set<std::string> hints_;
  std::set<int64_t> hinted_engines_;
  // A suggestion that is also hinted is in both queues.
  std::deque<CandidateState*> ranked_;
  std::deque<CandidateState*> hinted_;
  std::map<int64_t, Engine> engines_;
  std::deque<CandidateState*> compiled_;
  std::optional<AsyncRanker> ranker_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_CANDIDATE_QUEUE_H_
