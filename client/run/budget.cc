#include "client/run/budget.h"

#include <algorithm>
#include <cmath>

namespace autotune::run {
namespace {

// A shorter search than this finds little more than the library's own suggestions.
constexpr double kShortestS = 1;
// At the start, at least this many more problems are expected.
constexpr double kExpectedProblems = 12;

// Only the ratios matter, so the figures are those of any recent GPU, roughly.
double LikelyTimeUs(const Problem& problem) {
  constexpr double kFlopsPerUs = 3e8;
  constexpr double kBytesPerUs = 2e6;
  constexpr double kLaunchUs = 2;
  return kLaunchUs + std::max(problem.Flops() / kFlopsPerUs,
                              static_cast<double>(problem.TensorBytes()) / kBytesPerUs);
}

}  // namespace

double BudgetShares::Next(const Problem& problem, double left_s) {
  if (left_s < 2 * kShortestS) return 0;
  const double log_time = std::log(LikelyTimeUs(problem));
  log_time_sum_ += log_time;
  const double weight = std::clamp(std::exp(log_time - log_time_sum_ / (problems_ + 1)), 0.25, 3.0);
  return std::max(kShortestS, weight * left_s / (kExpectedProblems + problems_++));
}

}  // namespace autotune::run
