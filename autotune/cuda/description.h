// Asks the driver what a GPU is. The caller fills in the libraries.
#ifndef AUTOTUNE_CUDA_DESCRIPTION_H_
#define AUTOTUNE_CUDA_DESCRIPTION_H_

#include "absl/status/statusor.h"
#include "autotune/v1/result.pb.h"

namespace autotune::cuda {

// Describes CUDA device 0. The error says why it cannot be used.
absl::StatusOr<v1::Device> DescribeGpu();

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_DESCRIPTION_H_
