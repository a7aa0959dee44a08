// The table of libraries: which has kernels for which operation, on which hardware. It is constant.
#ifndef AUTOTUNE_PROBLEM_LIBRARIES_H_
#define AUTOTUNE_PROBLEM_LIBRARIES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

inline constexpr const char* kCudnn = "cudnn";
inline constexpr const char* kCublasLt = "cublaslt";
inline constexpr const char* kOneDnn = "onednn";

enum class Hardware : uint8_t { kCpu, kGpu };

// A row of the table has no defaults, so one that leaves something out does not compile.
struct KernelLibrary {
  KernelLibrary(std::string own_name, Hardware own_hardware,
                std::vector<const Operation*> own_operations)
      : name(std::move(own_name)), hardware(own_hardware), operations(std::move(own_operations)) {}

  bool Runs(const Operation& operation, const v1::Device& device) const;

  std::string name;
  Hardware hardware;
  std::vector<const Operation*> operations;
};

// Returns the table. Where several libraries run one operation, the earlier is the default.
absl::Span<const KernelLibrary> KernelLibraries();

// Returns INVALID_ARGUMENT for an unknown name, and lists the known ones.
absl::Status CheckLibraryName(absl::string_view name);
// Returns whether the text has the form of "9.19.0".
bool IsVersion(absl::string_view text);

bool LibraryRuns(absl::string_view name, const Problem& problem, const v1::Device& device);

// Returns the first library that runs `problem` and that `device` has, or null.
const v1::Library* DefaultLibrary(const Problem& problem, const v1::Device& device);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_LIBRARIES_H_
