// The tuning method, which docs/search.md explains: screen, race, settle. A search blocks its
// thread and reaches the device only through a Profiler. Errors are the profiler's.
//
//   v1::SearchOptions options;
//   options.set_budget_s(10);
//   ASSIGN_OR_RETURN(const v1::TuningResult result, Search(profiler, options));
//   if (!result.kept().empty()) Use(result.kept(0).candidate().algorithm());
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

// Returns a result with `kept`, `failures` and `coverage`. Nothing is kept if no candidate passed
// the check. Once it has an answer for a caller who sets no constraints, the search overruns the
// budget by at most a fifth, or one run of a candidate. The time that faults take comes on top.
absl::StatusOr<v1::TuningResult> Search(Profiler& profiler, const v1::SearchOptions& options,
                                        const ProgressCallback& on_progress = nullptr,
                                        Order order = Order::kByModel);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_SEARCH_H_
