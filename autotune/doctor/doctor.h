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
  // As WorkerProcess takes it.
  std::string library_path;
  // For each of the two tunings.
  double budget_s = 15;
};

// It ends within two minutes whatever the GPU does. Each finding is passed on as it is made.
v1::DoctorReport Examine(const Options& options,
                         const std::function<void(const v1::Finding&)>& on_finding);

}  // namespace autotune::doctor

#endif  // AUTOTUNE_DOCTOR_DOCTOR_H_
