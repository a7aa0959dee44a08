// Finds the CUDA worker, and the libraries that a user names for it.
#ifndef AUTOTUNE_SUPERVISOR_CUDA_FILES_H_
#define AUTOTUNE_SUPERVISOR_CUDA_FILES_H_

#include <string>

#include "absl/status/statusor.h"

namespace autotune {

absl::StatusOr<std::string> CudaWorker();

// Returns WorkerProcess's `library_path` for a folder of libraries, a toolkit, or a folder with
// NVIDIA's pip wheels in it. INVALID_ARGUMENT means that the folder is unusable or has none.
absl::StatusOr<std::string> LibraryPathOf(const std::string& folder);

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_CUDA_FILES_H_
