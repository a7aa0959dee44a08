// A monotonic clock for deadlines and durations: setting the host's date does not move it. It
// counts from the host's start, so it must never be compared with absl::Now().
#ifndef AUTOTUNE_BASE_CLOCK_H_
#define AUTOTUNE_BASE_CLOCK_H_

#include <chrono>

#include "absl/time/time.h"

namespace autotune {

inline absl::Time SteadyNow() {
  return absl::UnixEpoch() + absl::FromChrono(std::chrono::steady_clock::now().time_since_epoch());
}

}  // namespace autotune

#endif  // AUTOTUNE_BASE_CLOCK_H_
