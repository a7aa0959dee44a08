// Defines the dlsym that a program gets in place of the C library's. A program that opens cuBLAS or
// cuDNN itself would otherwise bypass this library.
#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <string_view>

#include "client/preload/launcher.h"
#include "client/preload/loader.h"

namespace autotune::preload {
namespace {

// This is LD_PRELOAD as it was when the process started.
const char* const kPreloaded = std::getenv("LD_PRELOAD");

// Returns the next dlsym in the chain, so that another preloaded library keeps its turn.
Dlsym NextDlsym() {
  return reinterpret_cast<Dlsym>(Kept<void>([] { return SystemDlsym()(RTLD_NEXT, "dlsym"); }));
}

// A preloaded library asks for the function behind its own, and must not get ours, which is in
// front. XLA gets its answers as it compiles.
bool WantsRealFunctions(const std::string& caller) {
  const std::string_view file = std::string_view(caller).substr(caller.rfind('/') + 1);
  return IsNvidias(caller) || file.starts_with("xla_cuda_plugin") ||
         (!file.empty() && kPreloaded != nullptr &&
          std::string_view(kPreloaded).find(file) != std::string_view::npos);
}

// Returns our function for `name`, or null if the caller should get the usual result of dlsym.
[[gnu::noinline]] void* Substitute(void* handle, const char* name, const void* caller) noexcept
    try {
  const std::string_view wanted = name;
  if (!(wanted.starts_with("cublas") || wanted.starts_with("cudnn")) ||
      RunCallCounters() == nullptr || WantsRealFunctions(ObjectAt(caller))) {
    return nullptr;
  }
  return OwnFunctionFor(name, NextDlsym()(handle, name));
} catch (...) {
  return nullptr;
}

}  // namespace

// A sanitizer calls this before it can serve any function of the C library, even strncmp. Each
// version needs a function of its own.
#define AUTOTUNED_DLSYM(function, version)                                                    \
  extern "C" [[gnu::visibility("default")]] void* function(void* handle, const char* name) {  \
    if (handle != RTLD_NEXT && name[0] == 'c' && name[1] == 'u') {                            \
      if (void* ours = Substitute(handle, name, __builtin_return_address(0))) return ours;    \
    }                                                                                         \
    /* This must be a tail call, since RTLD_NEXT and RTLD_DEFAULT go by who the caller is. */ \
    return NextDlsym()(handle, name);                                                         \
  }                                                                                           \
  AUTOTUNED_EXPORT(function, "dlsym", version)

AUTOTUNED_DLSYM(OnDlsym, "GLIBC_2.34");
AUTOTUNED_DLSYM(OnOlderDlsym, "GLIBC_2.2.5");
AUTOTUNED_DLSYM(OnOlderArmDlsym, "GLIBC_2.17");

}  // namespace autotune::preload
