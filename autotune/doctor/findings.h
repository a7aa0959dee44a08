// Turns what the doctor observed into the findings of its report.
#ifndef AUTOTUNE_DOCTOR_FINDINGS_H_
#define AUTOTUNE_DOCTOR_FINDINGS_H_

#include <string>

#include "absl/status/status.h"
#include "autotune/v1/doctor.pb.h"

namespace autotune::doctor {

// Returns the finding for a worker that did not start, or stopped working, during `check`.
v1::Finding FromError(const std::string& check, const absl::Status& error);

v1::Finding Driver(const v1::Device& device);
v1::Finding Libraries(const v1::Device& device);
v1::Finding OtherProcesses(const v1::Device& device, const v1::Vitals& vitals);
v1::Finding Clock(const v1::Device& device, const v1::Vitals& vitals);
v1::Finding Timer(const v1::Vitals& vitals);
v1::Finding Tuning(const std::string& check, const v1::TuningResult& result);
// Judges run-time compilation from the recording of a convolution.
v1::Finding RuntimeCompilation(const v1::Recording& recording);

}  // namespace autotune::doctor

#endif  // AUTOTUNE_DOCTOR_FINDINGS_H_
