#include "server/calls.h"

#include "autotune/base/status.h"
#include "autotune/search/search.h"

namespace autotune {

absl::Status CheckLimits(int count, const std::string& build_id, const v1::SearchOptions& search) {
  if (count > kMaxProblemsPerCall)
    return Invalid("a call takes at most ", kMaxProblemsPerCall, " items, not ", count);
  if (build_id.size() > kMaxBuildIdBytes)
    return Invalid("the build id is longer than the limit of ", kMaxBuildIdBytes, " bytes");
  if (!v1::Effort_IsValid(search.effort())) return Invalid("unknown effort");
  if (BudgetOf(search) > 0 && BudgetOf(search) <= kMaxBudgetS) return absl::OkStatus();
  return Invalid("the budget must be above 0 and at most ", kMaxBudgetS, " seconds");
}

absl::StatusOr<int> LimitOr(int limit, int fallback, int most) {
  if (limit < 0 || limit > most) return Invalid("the limit must be 1 to ", most);
  return limit == 0 ? fallback : limit;
}

}  // namespace autotune
