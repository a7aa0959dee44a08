#ifndef AUTOTUNE_SEARCH_ASYNC_RANKER_H_
#define AUTOTUNE_SEARCH_ASYNC_RANKER_H_

#include <future>
#include <memory>
#include <optional>
#include <vector>

#include "autotune/search/candidate_set.h"
#include "autotune/search/ranker.h"

namespace autotune {

// Runs a Ranker beside the measurements, on another thread and within a share of the time. No call
// waits for it but the destructor: until a ranking is ready, the one before it holds. The
// candidates must outlive it.
class AsyncRanker {
 public:
  // `deadline_s` is when the screen is to end, on the profiler's clock.
  AsyncRanker(const Profiler& profiler, double deadline_s)
      : profiler_(profiler), deadline_s_(deadline_s) {}

  // Registers a candidate. Only an `open` one is ever proposed.
  void Add(CandidateState& state, bool open);
  // Returns the most promising candidate that has not started, or null if none is ranked.
  CandidateState* Propose();
  // Call these before and after every candidate that is tried, whoever chose it.
  void Start(const CandidateState& state);
  void Learn(const CandidateState& state);

 private:
  void TakeRanking();
  bool IsWorthRanking() const;

  const Profiler& profiler_;
  const double deadline_s_;
  std::vector<CandidateState*> states_;
  size_t open_ = 0;
  size_t tried_ = 0;
  RankerUpdate update_;
  Ranking ranking_;
  double spent_s_ = 0;
  std::unique_ptr<Ranker> ranker_ = Ranker::Create();
  // On a simulated clock, a ranking is made at once and held back until it would have been ready.
  std::optional<Ranking> held_;
  double held_until_s_ = 0;
  // This member is last, so that its thread ends before `ranker_` is destroyed.
  std::future<Ranking> coming_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_ASYNC_RANKER_H_
