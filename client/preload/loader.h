// Finds the functions that the program would have called without this library.
#ifndef AUTOTUNE_CLIENT_PRELOAD_LOADER_H_
#define AUTOTUNE_CLIENT_PRELOAD_LOADER_H_

#include <atomic>
#include <string>
#include <string_view>
#include <type_traits>

// The function `name` of the library `soname`, such as "libcudnn.so.9". It is kept once it is
// found. NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define AUTOTUNED_REAL(Type, name, soname)    \
  reinterpret_cast<std::add_pointer_t<Type>>( \
      autotune::preload::Kept<void>([] { return autotune::preload::RealFunction(name, soname); }))
// NOLINTEND(bugprone-macro-parentheses)

// Exports `function` as that version of `name`. It is not the default version, so only callers that
// were linked against that very library get it, and the C library's dlsym does not find it.
#define AUTOTUNED_EXPORT(function, name, version) __asm__(".symver " #function "," name "@" version)

namespace autotune::preload {

// Returns the first non-null pointer that a `Make` gave. A plain static variable could deadlock: it
// holds a lock while `make` waits for the loader's, and a library that is being loaded may call us.
template <typename T, typename Make>
T* Kept(const Make& make) {
  static constinit std::atomic<T*> kept = nullptr;
  T* value = kept;
  if (value != nullptr) return value;
  T* const made = make();
  return kept.compare_exchange_strong(value, made) ? made : value;
}

using Dlsym = void* (*)(void* handle, const char* name);
// Returns the C library's own dlsym. This calls nothing that a sanitizer intercepts.
Dlsym SystemDlsym();

// Returns the function from the first loaded copy of the library, or null. Give cuDNN and cuBLAS by
// their sonames, which are their symbols' versions, and any other library as in "libcuda".
void* RealFunction(const char* name, const char* soname);

// Returns the function that the loader would have bound the code at `caller` to. A wheel may bring
// its own copy of a library, so the result can differ from RealFunction's.
void* FunctionFor(const void* caller, const char* name, const char* soname);

// Returns our export that stands in front of the function `real` of that name, or else null.
void* OwnFunctionFor(const char* name, const void* real);

// Returns the path of the program or library that holds the address, or "" if none does.
std::string ObjectAt(const void* address);

// Returns whether the file is one of NVIDIA's libraries. They make calls of their own, with no
// promise that another algorithm would do.
bool IsNvidias(std::string_view path);

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_LOADER_H_
