#include "autotune/problem/statistics.h"

#include <algorithm>
#include <cmath>

namespace autotune {

double Estimate::StandardError() const { return spread_us / std::sqrt(std::max(samples, 1)); }

double Quantile(std::vector<double> values, double fraction) {
  std::ranges::sort(values);
  const double position = fraction * static_cast<double>(values.size() - 1);
  const auto below = static_cast<size_t>(position);
  return std::lerp(values[below], values[std::min(below + 1, values.size() - 1)],
                   position - static_cast<double>(below));
}

Estimate Summarize(absl::Span<const double> samples_us) {
  std::vector<double> values(samples_us.begin(), samples_us.end());
  double cutoff = 1.15 * std::ranges::min(values);
  if (values.size() >= 5) {
    // The fast half alone gives the width of the noise: a quartile lies 0.6745 sigma out.
    const double median = Quantile(values, 0.5);
    const double sigma = (median - Quantile(values, 0.25)) / 0.6745;
    // A few samples, or a timer with coarse steps, can make sigma look like 0.
    cutoff = median + std::max(3.5 * sigma, 0.05 * median);
  }
  std::erase_if(values, [&](double value) { return value > cutoff; });

  const auto count = static_cast<double>(values.size());
  double mean = 0;
  for (const double value : values) mean += value / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / std::max(count - 1, 1.0)), static_cast<int>(samples_us.size())};
}

bool BeatsBeyondNoise(const Estimate& rival, const Estimate& incumbent) {
  const auto error = [](const Estimate& estimate) {
    // So few samples say little of their own spread: assume at least 3%.
    const double floor = estimate.samples < 5 ? 0.03 * estimate.time_us : 0;
    return Estimate{0, std::max(estimate.spread_us, floor), estimate.samples}.StandardError();
  };
  const double margin = 2 * std::hypot(error(rival), error(incumbent));
  return incumbent.time_us - rival.time_us > std::max(margin, 0.002 * incumbent.time_us);
}

}  // namespace autotune
