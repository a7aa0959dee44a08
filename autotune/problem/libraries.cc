#include "autotune/problem/libraries.h"

#include <algorithm>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"

namespace autotune {

absl::Span<const KernelLibrary> KernelLibraries() {
  static const auto& rows = *new std::vector<KernelLibrary>{
      {kCudnn, Hardware::kGpu, {&ConvolutionOperation()}},
      {kCublasLt, Hardware::kGpu, {&MatmulOperation()}},
      {kOneDnn, Hardware::kCpu, {&ConvolutionOperation(), &MatmulOperation()}},
  };
  return rows;
}

bool KernelLibrary::Runs(const Operation& operation, const v1::Device& device) const {
  return IsGpu(device) == (hardware == Hardware::kGpu) &&
         std::ranges::count(operations, &operation) > 0;
}

absl::Status CheckLibraryName(absl::string_view name) {
  std::vector<std::string> names;
  for (const KernelLibrary& library : KernelLibraries()) {
    if (library.name == name) return absl::OkStatus();
    names.push_back(library.name);
  }
  return Invalid("the library ", Quoted(name), " is not ", OneOf(names));
}

bool IsVersion(absl::string_view text) {
  constexpr size_t kMostBytes = 256;
  return text.size() <= kMostBytes && std::ranges::count(text, '.') == 2 &&
         text.find_first_not_of("0123456789.") == absl::string_view::npos;
}

bool LibraryRuns(absl::string_view name, const Problem& problem, const v1::Device& device) {
  return std::ranges::any_of(KernelLibraries(), [&](const KernelLibrary& library) {
    return library.name == name && library.Runs(problem.operation(), device);
  });
}

const v1::Library* DefaultLibrary(const Problem& problem, const v1::Device& device) {
  for (const KernelLibrary& library : KernelLibraries()) {
    const v1::Library* found = FindLibrary(device, library.name);
    if (found != nullptr && library.Runs(problem.operation(), device)) return found;
  }
  return nullptr;
}

}  // namespace autotune
