// Reads and writes descriptions of GPUs, so that candidates can be listed without the hardware.
#ifndef AUTOTUNE_DESCRIBED_DESCRIBED_H_
#define AUTOTUNE_DESCRIBED_DESCRIBED_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

struct TargetDescription {
  // The device lists no libraries.
  v1::Device device;
  // This is the same device in cuDNN's JSON form.
  std::string json;
};

// Parses cuDNN's JSON form of a device. INVALID_ARGUMENT names the first fault.
absl::StatusOr<TargetDescription> ParseDescription(const std::string& json);

// `target` is a name such as "h100", a file that TargetFile wrote, or a file in cuDNN's form.
absl::StatusOr<TargetDescription> DescribeTarget(const std::string& target);

// Returns XLA's GpuTargetConfigProto as text, with cuDNN's form in a comment. Versions are written
// like 9.19.0.
absl::StatusOr<std::string> TargetFile(const TargetDescription& description,
                                       const std::string& cudnn_version,
                                       const std::string& cuda_version);

}  // namespace autotune

#endif  // AUTOTUNE_DESCRIBED_DESCRIBED_H_
