// XLA opens NVIDIA's libraries itself and looks each function up in them, which passes a preloaded
// library by. This dlsym gives it the layer's or the card's function, where there is one.
#include <dlfcn.h>

#include <cstring>
#include <string_view>

namespace {

using Lookup = void* (*)(void*, const char*) noexcept;

Lookup RealLookup() noexcept {
  static const auto kReal = reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  return kReal;
}

// The card and NVIDIA's libraries look up the real functions.
bool IsFramework(const void* caller) {
  Dl_info info{};
  if (dladdr(caller, &info) == 0) return false;
  const std::string_view file = basename(info.dli_fname);
  return !file.starts_with("librehearsal") && !file.starts_with("libcu") &&
         !file.starts_with("libnv");
}

[[gnu::noinline]] void* StandIn(std::string_view name, const void* caller) {
  if (!(name.starts_with("cu") || name.starts_with("nvml")) || !IsFramework(caller)) return nullptr;
  // It is searched first, and then the card, which it links.
  static void* const kLayer = dlopen("librehearsal_frameworks.so", RTLD_LAZY | RTLD_NOLOAD);
  return RealLookup()(kLayer, name.data());
}

}  // namespace

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void* dlsym(void* library, const char* name) noexcept {
  if (library != RTLD_NEXT) {
    if (void* function = StandIn(name, __builtin_return_address(0))) return function;
  }
  // A tail call, since RTLD_NEXT and RTLD_DEFAULT go by who the caller is.
  return RealLookup()(library, name);
}
