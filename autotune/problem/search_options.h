// The defaults and limits of a request to tune, for code that reads them but runs no search.
#ifndef AUTOTUNE_PROBLEM_SEARCH_OPTIONS_H_
#define AUTOTUNE_PROBLEM_SEARCH_OPTIONS_H_

#include "autotune/v1/service.pb.h"

namespace autotune {

inline constexpr double kDefaultBudgetS = 60;
inline constexpr double kMaxBudgetS = 24 * 60 * 60;
inline constexpr int kMaxHints = 64;
inline constexpr int kMaxProblemsPerCall = 10'000;

inline double BudgetOf(const v1::SearchOptions& options) {
  return options.has_budget_s() ? options.budget_s() : kDefaultBudgetS;
}

// Returns the effort with which a search needs candidates listed, beside its hints.
inline v1::Effort EffortOf(const v1::SearchOptions& options) {
  return options.short_race() ? v1::EFFORT_QUICK : options.effort();
}

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_SEARCH_OPTIONS_H_
