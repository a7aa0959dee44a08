#ifndef AUTOTUNE_SEARCH_DRIFT_TRACKER_H_
#define AUTOTUNE_SEARCH_DRIFT_TRACKER_H_

#include <vector>

#include "absl/types/span.h"

namespace autotune {

// How slow the device is now, against when the search began. It is told by the times of one
// candidate, the control, which is run again and again between the others. Dividing by it makes
// samples comparable across drift and across steps, such as that of a clock under a power cap.
class DriftTracker {
 public:
  // How many runs of the control it takes to believe in a step, or to start.
  static constexpr int kRunsToBeSure = 5;

  double slowness() const { return slowness_; }
  // What a run of the control takes now.
  double expected_us() const { return slowness_ * control_us_; }

  // Begins with a new control, at the present slowness.
  void Start(absl::Span<const double> samples_us);

  // Whether noise alone is unlikely to explain these samples of the control.
  bool Surprising(absl::Span<const double> samples_us, double relative_noise) const;
  // Takes them as the latest. After a step, the earlier ones no longer count.
  void Follow(absl::Span<const double> samples_us, bool after_step);

 private:
  double slowness_ = 1;
  // At slowness 1.
  double control_us_ = 0;
  std::vector<double> latest_us_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_DRIFT_TRACKER_H_
