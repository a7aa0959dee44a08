// The phases of a search. Deadlines are on the profiler's clock.
#ifndef AUTOTUNE_SEARCH_PHASES_H_
#define AUTOTUNE_SEARCH_PHASES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "autotune/search/candidate_queue.h"
#include "autotune/search/candidate_set.h"

namespace autotune {

// Says why a screen did not try everything. v1::Coverage explains the fields.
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
  // The screen may stop once a problem with little to gain has stopped gaining.
  bool may_stop_early;
};

// Runs the candidates in batches as they are listed, the most promising first: each once if it is
// clearly slower than the leader of its level, else a few times. A candidate leads only after it
// has passed the check.
absl::StatusOr<ScreenEnd> Screen(CandidateSet& candidates, CandidateQueue& queue,
                                 const ScreenLimits& limits);

// Runs successive halving in every level at once, in interleaved passes. Returns the winners.
absl::StatusOr<std::vector<CandidateState*>> Race(CandidateSet& candidates, double deadline_s);

// Checks the candidates worth keeping, and returns them in order of preference: the winners, the
// library's default for every constraint, and the best of each engine. Returns none if a winner
// failed, which calls for another race. A candidate that there is no time to check is left out, and
// if it is a winner, the checked leader of its level replaces it.
absl::StatusOr<std::vector<CandidateState*>> Shortlist(CandidateSet& candidates,
                                                       std::vector<CandidateState*>& winners,
                                                       double deadline_s);

// A Finalist is a candidate with the time that will be stored for it.
struct Finalist {
  CandidateState* state;
  Estimate estimate;
};

// Times the shortlist on fresh, interleaved samples, since the samples that picked a winner are
// biased in its favour. Past `deadline_s` each candidate gets only a few, and past `last_s` none.
absl::StatusOr<std::vector<Finalist>> Settle(CandidateSet& candidates,
                                             const std::vector<CandidateState*>& shortlist,
                                             const std::vector<CandidateState*>& winners,
                                             double deadline_s, double last_s);

// Runs the winner and the default without a pause until the device's clock has settled. If a power
// cap slows either, their nearest rivals get the same, and the finalists are timed and ordered as
// they run under that cap. Returns false if one of them failed, which calls for another race.
absl::StatusOr<bool> SettleUnderLoad(CandidateSet& candidates, std::vector<Finalist>& finalists,
                                     double deadline_s);

// Returns the preferred candidate among those within noise of the fastest: the library's first
// choice, then less workspace, then a fixed order. `states` must not be empty.
CandidateState* Preferred(const std::vector<CandidateState*>& states, double relative_noise);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_PHASES_H_
