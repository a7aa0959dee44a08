// Finds out whether tuning works on a GPU of this host, through the daemon's own workers.
#ifndef AUTOTUNE_DOCTOR_DOCTOR_H_
#define AUTOTUNE_DOCTOR_DOCTOR_H_

#include <functional>
#include <string>

#include "autotune/v1/doctor.pb.h"

namespace autotune::doctor {

inline constexpr double kLargestBudgetS = 30;

struct Options {
  int gpu = 0;
  // These folders go before the workers' LD_LIBRARY_PATH.
  std::string library_path;
  // Each of the two tunings gets this budget.
  double budget_s = 15;
};

// Returns within two minutes whatever the GPU does. Each finding is passed on as it is made.
v1::DoctorReport Examine(const Options& options,
                         const std::function<void(const v1::Finding&)>& on_finding);

}  // namespace autotune::doctor

#endif  // AUTOTUNE_DOCTOR_DOCTOR_H_
