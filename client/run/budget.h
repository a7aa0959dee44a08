// Divides the time that a program may be held for among problems that come one by one, with nothing
// known of those still to come.
#ifndef AUTOTUNE_CLIENT_RUN_BUDGET_H_
#define AUTOTUNE_CLIENT_RUN_BUDGET_H_

#include "autotune/problem/problem.h"

namespace autotune::run {

// Each problem gets a share of what is left. The share falls as more problems come, so that the
// budget lasts, and it rises with the time that the problem's call is likely to take.
class BudgetShares {
 public:
  // Returns the seconds for the next problem, or 0 if too few are left for a search.
  double Next(const Problem& problem, double left_s);

 private:
  int problems_ = 0;
  double log_time_sum_ = 0;
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_BUDGET_H_
