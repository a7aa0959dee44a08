#include "client/run/budget.h"

#include "tests/support/testing.h"

namespace autotune::run {
namespace {

TEST(BudgetShares, ALongCallGetsMoreThanAShortOneThatCameBeforeIt) {
  BudgetShares shares;
  shares.Next(ProblemOf("m=512 n=512 k=512"), 600);
  const double short_s = shares.Next(ProblemOf("m=8 n=64 k=64"), 600);
  EXPECT_GT(shares.Next(ProblemOf("m=4096 n=4096 k=4096"), 600), 2.5 * short_s);
}

TEST(BudgetShares, TenMinutesLastForAHundredProblemsAndAreNeverOverdrawn) {
  BudgetShares shares;
  double left_s = 600;
  int problems = 0;
  for (double share_s = 0; (share_s = shares.Next(ProblemOf("m=8 n=8 k=8"), left_s)) > 0;
       ++problems)
    left_s -= share_s;
  EXPECT_GE(problems, 100);
  EXPECT_GT(left_s, 0);
}

}  // namespace
}  // namespace autotune::run
