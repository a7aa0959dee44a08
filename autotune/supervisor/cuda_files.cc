#include "autotune/supervisor/cuda_files.h"

#include <glob.h>

#include <filesystem>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_join.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/supervisor/process.h"

namespace autotune {

absl::StatusOr<std::string> CudaWorker() {
  std::string path = SiblingProgram("autotuned-cuda-worker");
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  return absl::FailedPreconditionError(
      "this build has no CUDA worker: CUDA or cuDNN was not found");
}

absl::StatusOr<std::string> LibraryPathOf(const std::string& folder) {
  std::error_code ignored;
  const std::string root = std::filesystem::canonical(folder, ignored);
  if (root.empty() || root.find_first_of(":;$*?[{\\") != std::string::npos) {
    return Invalid("--libraries ", Quoted(folder),
                   " is no folder, or has a character that the loader would misread");
  }
  glob_t found{};
  const absl::Cleanup release = [&] { globfree(&found); };
  glob((root + "{,/lib,/lib64,/*/lib,/nvidia/*/lib}/lib{cudnn,cublasLt,nvrtc}.so.*").c_str(),
       GLOB_BRACE, nullptr, &found);
  std::set<std::string> folders;
  for (size_t i = 0; i < found.gl_pathc; ++i)
    folders.insert(std::filesystem::path(found.gl_pathv[i]).parent_path());
  if (folders.empty())
    return Invalid("--libraries ", Quoted(folder), " has no libcudnn or libcublasLt");
  return absl::StrJoin(folders, ":");
}

}  // namespace autotune
