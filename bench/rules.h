// The ways of choosing that the benchmark compares. All see the same candidates, under the default
// constraints.
#ifndef AUTOTUNE_BENCH_RULES_H_
#define AUTOTUNE_BENCH_RULES_H_

#include <cmath>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/search/search.h"

namespace autotune::bench {

struct Pick {
  v1::Candidate candidate;
  // Others that the rule found nearly as fast. The true best is sought among them too.
  std::vector<v1::Candidate> runners_up;
  v1::Coverage coverage;
};

struct Rule {
  const char* name;
  // What it needs listed.
  v1::Effort effort;
  std::function<absl::StatusOr<Pick>(Profiler&)> choose;
};

// In this order: "default"; "one run", which is XLA's and PyTorch's rule; "TunableOp", which gives
// every candidate up to 100 runs or 30 ms; and "autotuned". TunableOp stops after `tunable_op_s`,
// and is left out if that is 0.
std::vector<Rule> Rules(double tunable_op_s = INFINITY, double budget_s = kDefaultBudgetS);

// "best suggestion": the library's own list, each timed as TunableOp would.
Rule BestSuggestion();

}  // namespace autotune::bench

#endif  // AUTOTUNE_BENCH_RULES_H_
