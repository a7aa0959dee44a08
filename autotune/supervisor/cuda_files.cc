#include "autotune/supervisor/cuda_files.h"

#include <glob.h>

#include <filesystem>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/supervisor/process.h"

namespace autotune {
namespace {

// Returns the folders that hold one of NVIDIA's libraries, of those that match `pattern`.
std::string PathOfLibrariesIn(const std::string& pattern) {
  glob_t found{};
  const absl::Cleanup release = [&] { globfree(&found); };
  glob((pattern + "/lib{cudart,cudnn,cublasLt,nvrtc}.so.*").c_str(), GLOB_BRACE, nullptr, &found);
  std::set<std::string> folders;
  for (size_t i = 0; i < found.gl_pathc; ++i)
    folders.insert(std::filesystem::path(found.gl_pathv[i]).parent_path());
  return absl::StrJoin(folders, ":");
}

bool Exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(path, ignored);
}

// Returns 0 if no cuBLAS is found.
int CudaMajorVersion(const Variables& environment) {
  for (absl::string_view entry : environment) {
    if (int major = 0;
        absl::ConsumePrefix(&entry, kCudaMajorVariable) && absl::SimpleAtoi(entry, &major))
      return major;
  }
  std::vector<std::string> folders = LibraryFoldersOf(environment);
  folders.insert(folders.end(), {"/usr/local/cuda/lib64", "/usr/lib/x86_64-linux-gnu"});
  for (const std::string& folder : folders) {
    for (const int major : {13, 12}) {
      if (Exists(absl::StrCat(folder, "/libcublasLt.so.", major))) return major;
    }
  }
  return 0;
}

}  // namespace

absl::StatusOr<std::string> CudaWorker(const Variables& environment) {
  for (const std::string& path :
       {SiblingProgram(absl::StrCat("autotuned-cuda", CudaMajorVersion(environment), "-worker")),
        SiblingProgram("autotuned-cuda-worker")}) {
    if (Exists(path)) return path;
  }
  return absl::FailedPreconditionError(
      "this build has no CUDA worker: CUDA or cuDNN was not found");
}

absl::StatusOr<std::string> LibraryPathOf(const std::string& folder) {
  std::error_code ignored;
  const std::string root =
      std::filesystem::canonical(folder.empty() ? SiblingProgram("..") : folder, ignored);
  const bool usable = !root.empty() && root.find_first_of(":;$*?[{\\") == std::string::npos;
  if (folder.empty())
    return usable
               ? PathOfLibrariesIn(root + "/lib{,64}/python3.*/{site,dist}-packages/nvidia/*/lib")
               : "";
  if (!usable) {
    return Invalid("--libraries ", Quoted(folder),
                   " is no folder, or has a character that the loader would misread");
  }
  std::string path = PathOfLibrariesIn(root + "{,/lib,/lib64,/*/lib,/nvidia/*/lib}");
  if (path.empty())
    return Invalid("--libraries ", Quoted(folder), " has no libcudnn or libcublasLt");
  return path;
}

std::vector<std::string> LibraryFoldersOf(const Variables& environment) {
  for (absl::string_view entry : environment) {
    if (absl::ConsumePrefix(&entry, "LD_LIBRARY_PATH="))
      return absl::StrSplit(entry, ':', absl::SkipEmpty());
  }
  return {};
}

}  // namespace autotune
