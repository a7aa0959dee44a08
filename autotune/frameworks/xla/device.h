// Converts between XLA's device string and the device model that it stands for.
#ifndef AUTOTUNE_FRAMEWORKS_XLA_DEVICE_H_
#define AUTOTUNE_FRAMEWORKS_XLA_DEVICE_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"

namespace autotune::xla {

std::string DeviceString(const v1::Device& device, const std::string& cudnn_version);

// Returns "" if the string has no version. XLA writes 0.0.0 for a version that it does not know.
std::string CudnnVersionIn(const std::string& device_string);

// Returns the model that the string describes. The clock does not count, since it varies within a
// fleet. The string has no memory size, so the bandwidth stands in for it, to within 5%. NOT_FOUND
// says what differs from the nearest model.
absl::StatusOr<v1::DeviceStatus> MatchDevice(const std::string& device_string,
                                             const std::vector<v1::DeviceStatus>& models);

}  // namespace autotune::xla

#endif  // AUTOTUNE_FRAMEWORKS_XLA_DEVICE_H_
