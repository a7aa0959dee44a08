#include "client/preload/loader.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <span>
#include <vector>

namespace autotune::preload {
namespace {

std::string_view FileOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

// A wheel may have renamed "libcudnn.so.9" to "libcudnn-1a2b3c.so.9".
bool IsNamed(std::string_view path, std::string_view library) {
  const std::string_view file = FileOf(path);
  return file.substr(0, file.find_first_of(".-")) == library;
}

std::vector<std::string> LoadedPaths() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* all) {
        static_cast<std::vector<std::string>*>(all)->emplace_back(object->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

// Returns whether the object that holds the address gives its symbols versions.
bool HasVersions(const void* address) {
  Dl_info info{};
  link_map* object = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP) == 0) return true;
  const ElfW(Dyn)* tag = object->l_ld;
  while (tag->d_tag != DT_NULL && tag->d_tag != DT_VERDEF) ++tag;
  return tag->d_tag == DT_VERDEF;
}

// Another library that stands in front of the real one keeps its turn. Null if there is none.
void* Interposed(const char* name, const char* soname, std::string_view library) {
  void* function = SystemDlsym()(RTLD_NEXT, name);
  // RTLD_NEXT finds nothing if this library was loaded late.
  if (function == nullptr) function = SystemDlsym()(RTLD_DEFAULT, name);
  // The loader binds a caller to a symbol of the same version, or of none.
  if (function != nullptr && library != soname && HasVersions(function))
    function = dlvsym(RTLD_NEXT, name, soname);
  return function != nullptr && !IsNamed(ObjectAt(function), library) ? function : nullptr;
}

std::string_view LibraryOf(const char* soname) { return {soname, std::strcspn(soname, ".")}; }

}  // namespace

Dlsym SystemDlsym() {
  return reinterpret_cast<Dlsym>(Kept<void>([] {
    void* found = nullptr;
    // Every glibc has dlsym's first version, which differs between x86-64 and Arm. A lookup that
    // fails calls malloc, and another preloaded library's malloc may call dlsym.
    for (const char* version : {"GLIBC_2.2.5", "GLIBC_2.17"}) {
      if (found == nullptr) found = dlvsym(RTLD_NEXT, "dlsym", version);
    }
    return found;
  }));
}

void* RealFunction(const char* name, const char* soname) {
  const std::string_view library = LibraryOf(soname);
  void* function = Interposed(name, soname, library);
  // Python loads its libraries out of the reach of RTLD_NEXT.
  for (const std::string& path : LoadedPaths()) {
    if (function != nullptr || !IsNamed(path, library)) continue;
    // The handle is never closed, so the function stays valid.
    if (void* loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD))
      function = library == soname ? SystemDlsym()(loaded, name) : dlvsym(loaded, name, soname);
  }
  // The program must not find an error of ours.
  dlerror();
  return function;
}

// The loader looks among the global libraries first, and then among those that the caller needs.
void* FunctionFor(const void* caller, const char* name, const char* soname) {
  void* function = Interposed(name, soname, LibraryOf(soname));
  if (function == nullptr) function = dlvsym(RTLD_NEXT, name, soname);
  const std::string path = ObjectAt(caller);
  if (function == nullptr && !path.empty()) {
    // The handle is never closed, so no other library takes the caller's addresses.
    if (void* loaded = dlopen(path.c_str(), RTLD_LAZY | RTLD_NOLOAD))
      function = dlvsym(loaded, name, soname);
  }
  dlerror();
  return function != nullptr ? function : RealFunction(name, soname);
}

void* OwnFunctionFor(const char* name, const void* real) {
  void* const self = Kept<void>([] {
    return dlopen(ObjectAt(reinterpret_cast<void*>(&ObjectAt)).c_str(), RTLD_LAZY | RTLD_NOLOAD);
  });
  if (self == nullptr || real == nullptr) return nullptr;
  for (const char* soname : {"libcudnn.so.9", "libcublas.so.13", "libcublasLt.so.13",
                             "libcublas.so.12", "libcublasLt.so.12"}) {
    void* const ours = dlvsym(self, name, soname);
    if (ours != nullptr && RealFunction(name, soname) == real) return ours;
  }
  dlerror();
  return nullptr;
}

// dladdr would also search the object's symbols, which takes a millisecond in PyTorch's.
std::string ObjectAt(const void* address) {
  struct Search {
    uintptr_t address;
    const char* path;
  } search{reinterpret_cast<uintptr_t>(address), ""};
  dl_iterate_phdr(
      [](dl_phdr_info* object, size_t /*size*/, void* state) {
        Search& wanted = *static_cast<Search*>(state);
        for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
          if (segment.p_type != PT_LOAD ||
              wanted.address - (object->dlpi_addr + segment.p_vaddr) >= segment.p_memsz) {
            continue;
          }
          wanted.path = object->dlpi_name;
          return 1;
        }
        return 0;
      },
      &search);
  return search.path;
}

bool IsNvidias(std::string_view path) {
  constexpr std::array kStarts = {"libcublas",   "libcudnn", "libcusolver", "libcusparse",
                                  "libcutensor", "libcudss", "libcufft",    "libnvblas"};
  return std::ranges::any_of(kStarts,
                             [&](const char* start) { return FileOf(path).starts_with(start); });
}

}  // namespace autotune::preload
