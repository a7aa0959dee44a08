// Estimates times from noisy samples, and compares them. All functions are thread-safe.
#ifndef AUTOTUNE_PROBLEM_STATISTICS_H_
#define AUTOTUNE_PROBLEM_STATISTICS_H_

#include <vector>

#include "absl/types/span.h"

namespace autotune {

struct Estimate {
  double time_us = 0;
  // The spread is the standard deviation of one sample. It is 0 if there is only one.
  double spread_us = 0;
  int samples = 0;

  // Returns the standard error of `time_us`.
  double StandardError() const;
};

// Converts a message that has the same three fields.
template <typename Message>
Estimate EstimateOf(const Message& message) {
  return {message.time_us(), message.spread_us(), message.samples()};
}

// `values` must not be empty. `fraction` runs from 0 to 1.
double Quantile(std::vector<double> values, double fraction);

// Returns the mean of the samples that no interruption has lengthened. Nothing makes a run too
// short, so only long ones are left out. `samples_us` must not be empty.
Estimate Summarize(absl::Span<const double> samples_us);

// Returns whether `rival` is faster than `incumbent` by more than noise could explain.
bool BeatsBeyondNoise(const Estimate& rival, const Estimate& incumbent);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_STATISTICS_H_
