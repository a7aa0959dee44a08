// The tuning method: screen, race, settle. docs/search.md explains it.
#ifndef AUTOTUNE_SEARCH_SEARCH_H_
#define AUTOTUNE_SEARCH_SEARCH_H_

#include "absl/status/statusor.h"
#include "autotune/problem/search_options.h"
#include "autotune/search/candidate_set.h"
#include "autotune/search/profiler.h"
#include "autotune/v1/result.pb.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// After this share of the budget no new candidate is tried, unless there is no answer yet.
inline constexpr double kScreenShare = 0.75;

// Fills in `kept`, `failures` and `coverage`. Nothing is kept if no candidate passed the check.
// It ends within a fifth of the budget past it, or one run of a candidate, once it has an answer
// for a caller who sets no constraints. The time that faults take comes on top.
absl::StatusOr<v1::TuningResult> Search(Profiler& profiler, const v1::SearchOptions& options,
                                        const ProgressCallback& on_progress = nullptr,
                                        Order order = Order::kByModel);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_SEARCH_H_
