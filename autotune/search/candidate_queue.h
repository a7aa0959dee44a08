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

// The candidates not yet tried. The library's default goes first, then the hints, then the rest of
// the library's own list. Then comes the sweep: one of each untried engine, then what a model of
// the knobs proposes. While that has no opinion, it is the next of the engine that has run fastest
// so far. One that must be compiled takes its turn when its plan is ready.
//
// A short race passes over the library's list, but for the first few of the engines that are
// hinted.
class CandidateQueue {
 public:
  CandidateQueue(CandidateSet& candidates, const v1::SearchOptions& options, Order order,
                 double deadline_s);

  void Push(CandidateState& state);
  // For each candidate that Pop gave, once it has run.
  void Learn(const CandidateState& state);
  // Whether the next may be a suggestion or a hint.
  bool has_ranked() const { return !ranked_.empty() || !hinted_.empty(); }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  // Null if all that is left is passed over, or is still being built after `wait_s`.
  absl::StatusOr<CandidateState*> Pop(double wait_s);

 private:
  struct Engine {
    // 0 until one of its candidates has been given out.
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
  // A suggestion that is hinted is in both.
  std::deque<CandidateState*> ranked_;
  std::deque<CandidateState*> hinted_;
  std::map<int64_t, Engine> engines_;
  std::deque<CandidateState*> compiled_;
  std::optional<AsyncRanker> ranker_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_CANDIDATE_QUEUE_H_
