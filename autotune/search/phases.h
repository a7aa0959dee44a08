// The phases of a search. Deadlines are on the profiler's clock.
#ifndef AUTOTUNE_SEARCH_PHASES_H_
#define AUTOTUNE_SEARCH_PHASES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "autotune/search/candidate_queue.h"
#include "autotune/search/candidate_set.h"

namespace autotune {

// How a screen ended, if it did not try everything. The fields are those of v1::Coverage.
struct ScreenEnd {
  bool cut_short = false;
  bool listing_incomplete = false;
  bool stopped_early = false;
  int64_t strictest_alignment_bytes = 0;
};

struct ScreenLimits {
  double deadline_s;
  // The screen goes on this long past its deadline while a caller who sets no constraints would get
  // no answer.
  double grace_s;
  // It may stop once a problem with little to gain has stopped gaining.
  bool may_stop_early;
};

// Runs the candidates in batches as they are listed, the most promising first: each once if it is
// clearly slower than the leader of its level, else a few times. A candidate leads only after it
// has passed the check.
absl::StatusOr<ScreenEnd> Screen(CandidateSet& candidates, CandidateQueue& queue,
                                 const ScreenLimits& limits);

// Successive halving within every level at once, in interleaved passes. Returns the winners.
absl::StatusOr<std::vector<CandidateState*>> Race(CandidateSet& candidates, double deadline_s);

// Checks the candidates worth keeping, and returns them in order of preference: the winners, the
// library's default for every constraint, and the best of each engine. It returns none if a winner
// failed, which calls for another race. What there is no time to check is left out, and the
// checked leader of its level stands in for a winner.
absl::StatusOr<std::vector<CandidateState*>> Shortlist(CandidateSet& candidates,
                                                       std::vector<CandidateState*>& winners,
                                                       double deadline_s);

// A candidate with the time that will be stored for it.
struct Finalist {
  CandidateState* state;
  Estimate estimate;
};

// Times the shortlist on fresh, interleaved samples. Those that picked a winner flatter it. Past
// `deadline_s` each gets only a few, and past `last_s` none.
absl::StatusOr<std::vector<Finalist>> Settle(CandidateSet& candidates,
                                             const std::vector<CandidateState*>& shortlist,
                                             const std::vector<CandidateState*>& winners,
                                             double deadline_s, double last_s);

// Runs the winner and the default without a pause until the device's clock has settled. If a power
// cap slows either, their nearest rivals get the same, and the finalists are timed and ordered as
// they run under that cap. Returns false if one of them failed, which calls for another race.
absl::StatusOr<bool> SettleUnderLoad(CandidateSet& candidates, std::vector<Finalist>& finalists,
                                     double deadline_s);

// Among candidates that are within noise of the fastest, the one to prefer: the library's first
// choice, then less workspace, then a fixed order. `states` must not be empty.
CandidateState* Preferred(const std::vector<CandidateState*>& states, double relative_noise);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_PHASES_H_
