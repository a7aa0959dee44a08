#include "server/calls.h"

#include <algorithm>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/family.h"
#include "autotune/problem/problem.h"
#include "autotune/problem/search_options.h"

namespace autotune {

absl::Status CheckLimits(int count, const std::string& build_id, const v1::SearchOptions& search) {
  if (count > kMaxProblemsPerCall)
    return Invalid("a call takes at most ", kMaxProblemsPerCall, " items, not ", count);
  if (build_id.size() > kMaxBuildIdBytes)
    return Invalid("the build id is longer than the limit of ", kMaxBuildIdBytes, " bytes");
  if (!v1::Effort_IsValid(search.effort())) return Invalid("unknown effort");
  if (search.hints_size() > kMaxHints)
    return Invalid("a search takes at most ", kMaxHints, " hints");
  for (const v1::AlgorithmProto& hint : search.hints()) {
    if (hint.algo_id() < 0 || hint.algo_id() > INT32_MAX || hint.tuning_knobs_size() > 32)
      return Invalid("a hint's id is out of range, or it has too many knobs");
  }
  // Each problem's job has its own copy of the search options.
  constexpr size_t kMostSearchBytes = 1 << 20;
  if (std::max(count, 1) * search.ByteSizeLong() > kMostSearchBytes)
    return Invalid("the hints are too many for ", Counted(count, "problem"),
                   "; send fewer at a time");
  if (BudgetOf(search) > 0 && BudgetOf(search) <= kMaxBudgetS) return absl::OkStatus();
  return Invalid("the budget must be above 0 and at most ", kMaxBudgetS, " seconds");
}

absl::StatusOr<std::vector<v1::Problem>> MembersOf(
    const google::protobuf::RepeatedPtrField<v1::Family>& families, size_t others) {
  std::vector<v1::Problem> all;
  for (const v1::Family& family : families) {
    if (family.problem().ByteSizeLong() > 2 * Problem::kMaxNameBytes)
      return Invalid("a family's problem is larger than any that is valid");
    ASSIGN_OR_RETURN(std::vector<v1::Problem> members, ProblemsOf(family));
    std::ranges::move(members, std::back_inserter(all));
    RETURN_IF_ERROR(CheckLimits(static_cast<int>(others + all.size()), "", {}));
  }
  return all;
}

absl::StatusOr<int> LimitOr(int limit, int fallback, int most) {
  if (limit < 0 || limit > most) return Invalid("the limit must be 1 to ", most);
  return limit == 0 ? fallback : limit;
}

}  // namespace autotune
