#include "autotune/search/drift_tracker.h"

#include <algorithm>
#include <cmath>

#include "autotune/problem/statistics.h"

namespace autotune {
namespace {

constexpr size_t kMostRemembered = 15;
// A smaller change is followed as drift.
constexpr double kSmallestStep = 0.02;

double Median(absl::Span<const double> values) {
  return Quantile({values.begin(), values.end()}, 0.5);
}

}  // namespace

void DriftTracker::Start(absl::Span<const double> samples_us) {
  latest_us_.assign(samples_us.begin(), samples_us.end());
  control_us_ = Median(latest_us_) / slowness_;
}

// One surprising sample only leads to more, so two deviations will do. A median of five has a
// little over half the deviation of one sample, so for it the same limit is nearly four.
bool DriftTracker::Surprising(absl::Span<const double> samples_us, double relative_noise) const {
  const double change = std::fabs(std::log(Median(samples_us) / expected_us()));
  return change > std::max(kSmallestStep, 2 * relative_noise);
}

void DriftTracker::Follow(absl::Span<const double> samples_us, bool after_step) {
  if (after_step) latest_us_.clear();
  latest_us_.insert(latest_us_.end(), samples_us.begin(), samples_us.end());
  if (latest_us_.size() > kMostRemembered) {
    latest_us_.erase(latest_us_.begin(), latest_us_.end() - kMostRemembered);
  }
  slowness_ = Median(latest_us_) / control_us_;
}

}  // namespace autotune
