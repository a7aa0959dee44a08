// The table of libraries: who has kernels for which operation, on which hardware.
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

// A row. It has no defaults, so one that leaves something out does not compile.
struct KernelLibrary {
  KernelLibrary(std::string own_name, Hardware own_hardware,
                std::vector<const Operation*> own_operations)
      : name(std::move(own_name)), hardware(own_hardware), operations(std::move(own_operations)) {}

  bool Runs(const Operation& operation, const v1::Device& device) const;

  std::string name;
  Hardware hardware;
  std::vector<const Operation*> operations;
};

// Where several run one operation, the earlier is the default.
absl::Span<const KernelLibrary> KernelLibraries();

// INVALID_ARGUMENT lists the names that there are.
absl::Status CheckLibraryName(absl::string_view name);
// Whether it is like 9.19.0.
bool IsVersion(absl::string_view text);

// Whether the library of that name runs the problem on such a device.
bool LibraryRuns(absl::string_view name, const Problem& problem, const v1::Device& device);

// The first library that runs `problem` and that `device` has. Null if there is none.
const v1::Library* DefaultLibrary(const Problem& problem, const v1::Device& device);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_LIBRARIES_H_
