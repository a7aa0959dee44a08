// The Backends of the CUDA worker, for a real or a described GPU. worker/backend.h is the contract.
#ifndef AUTOTUNE_CUDA_GPU_BACKEND_H_
#define AUTOTUNE_CUDA_GPU_BACKEND_H_

#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/worker/backend.h"

namespace autotune::cuda {

// Serves cuDNN and cuBLASLt on one GPU. With an ordinal, the process sees that GPU alone from then
// on, so call this before any CUDA call. The error says why no GPU can be used.
absl::StatusOr<std::unique_ptr<Backend>> MakeGpuBackend(std::optional<int> ordinal);

// Serves cuDNN on a described GPU. The backend lists and builds plans, and runs nothing.
absl::StatusOr<std::unique_ptr<Backend>> MakeDevicelessBackend(const std::string& target);

}  // namespace autotune::cuda

#endif  // AUTOTUNE_CUDA_GPU_BACKEND_H_
