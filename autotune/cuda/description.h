// What a GPU is, from the driver or from a file. The libraries are left to the caller.
#ifndef AUTOTUNE_CUDA_DESCRIPTION_H_
#define AUTOTUNE_CUDA_DESCRIPTION_H_

#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/result.pb.h"

namespace autotune::cuda {

// Device 0. The error says why it cannot be used.
absl::StatusOr<v1::Device> DescribeGpu();

struct TargetDescription {
  v1::Device device;
  // For cuDNN.
  std::string json;
};
// `target` is "h100", or a file in cuDNN's JSON form.
absl::StatusOr<TargetDescription> DescribeTarget(const std::string& target);

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_DESCRIPTION_H_
