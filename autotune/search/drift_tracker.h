#ifndef AUTOTUNE_SEARCH_DRIFT_TRACKER_H_
#define AUTOTUNE_SEARCH_DRIFT_TRACKER_H_

#include <vector>

#include "absl/types/span.h"

namespace autotune {

// Tracks the device's slowness relative to the start of the search, from the times of one
// candidate, the control, which is rerun between the others. Dividing by the slowness makes samples
// comparable across drift and across steps, such as that of a clock under a power cap.
class DriftTracker {
 public:
  // It takes this many runs of the control to confirm a step, or to start.
  static constexpr int kRunsToBeSure = 5;

  double slowness() const { return slowness_; }
  // Returns how long a run of the control should take at the present slowness.
  double expected_us() const { return slowness_ * control_us_; }

  // Begins with a new control, at the present slowness.
  void Start(absl::Span<const double> samples_us);

  // Returns whether noise alone is unlikely to explain these samples of the control.
  bool Surprising(absl::Span<const double> samples_us, double relative_noise) const;
  // Updates the slowness from new samples of the control. A step discards the earlier ones.
  void Follow(absl::Span<const double> samples_us, bool after_step);

 private:
  double slowness_ = 1;
  // This is the control's time at slowness 1.
  double control_us_ = 0;
  std::vector<double> latest_us_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_DRIFT_TRACKER_H_
