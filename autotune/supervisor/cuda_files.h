// Finds the CUDA worker, and the libraries that a user names for it.
#ifndef AUTOTUNE_SUPERVISOR_CUDA_FILES_H_
#define AUTOTUNE_SUPERVISOR_CUDA_FILES_H_

#include <string>

#include "absl/status/statusor.h"

namespace autotune {

absl::StatusOr<std::string> CudaWorker();

// As WorkerProcess takes it, for a folder of libraries, a toolkit, or a folder with NVIDIA's pip
// wheels in it.
absl::StatusOr<std::string> LibraryPathOf(const std::string& folder);

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_CUDA_FILES_H_
