// Finds the CUDA worker, and the libraries that a user names for it.
#ifndef AUTOTUNE_SUPERVISOR_CUDA_FILES_H_
#define AUTOTUNE_SUPERVISOR_CUDA_FILES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/supervisor/spawn.h"

namespace autotune {

// An environment's entry that starts like this names CUDA's major version, where a folder may have
// two.
inline constexpr const char* kCudaMajorVariable = "AUTOTUNED_CUDA_MAJOR=";

// Returns the worker that suits the cuBLAS that the environment would load. The wheel has one for
// each major version of CUDA, and another build has only one.
absl::StatusOr<std::string> CudaWorker(const Variables& environment);

// Returns WorkerEnvironment's `library_path` for a folder of libraries, a toolkit, or a folder with
// NVIDIA's pip wheels in it. INVALID_ARGUMENT means that the folder is unusable or has none.
// An empty `folder` means the wheels of the Python that this program is installed in, if any.
absl::StatusOr<std::string> LibraryPathOf(const std::string& folder);

// Returns the folders of the environment's LD_LIBRARY_PATH.
std::vector<std::string> LibraryFoldersOf(const Variables& environment);

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_CUDA_FILES_H_
