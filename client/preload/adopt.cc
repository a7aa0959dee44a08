// Gives PyTorch this library's functions, in a process that started without it.
#include <algorithm>
#include <array>
#include <string>

#include "client/preload/imports.h"
#include "client/preload/loader.h"

namespace autotune::preload {

// Returns whether PyTorch got the functions. The Python package calls this once.
extern "C" [[gnu::visibility("default")]] bool AutotunedAdoptTorch() noexcept try {
  const std::unique_ptr<Imports> imports = Imports::Of("libtorch_cuda.so");
  if (imports == nullptr) return false;
  const auto adopt = [&](const std::string& name, void* real) {
    void* const ours = OwnFunctionFor(name.c_str(), real);
    return ours == nullptr || imports->Rebind(name, ours);
  };
  // These two functions begin a note. They are rebound last, so that no note misses a later change.
  const auto begins_note = [](std::string_view name) {
    return name == "cudnnBackendCreateDescriptor" || name == "cublasSetWorkspace_v2";
  };
  return std::ranges::all_of(std::array{false, true}, [&](bool last) {
    return std::ranges::all_of(imports->slots(), [&](const auto& slot) {
      return begins_note(slot.first) != last ||
             adopt(std::string(slot.first), slot.second.original);
    });
  });
} catch (...) {
  return false;
}

}  // namespace autotune::preload
