// The functions that a loaded library imports, as the loader has bound them.

#ifndef CLIENT_PRELOAD_IMPORTS_H_
#define CLIENT_PRELOAD_IMPORTS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

namespace autotune::preload {

// Only those whose names start with "cu".
class Imports {
 public:
  // Null if the library is not loaded, or is bound lazily, so that the loader would undo Rebind.
  static std::unique_ptr<Imports> Of(const char* library);

  // Returns whether the library imports the name, and now calls `function` for it.
  bool Rebind(std::string_view name, void* function) const;

  struct Slot {
    void** place;
    void* original;
  };
  const std::multimap<std::string_view, Slot>& slots() const { return slots_; }

 private:
  std::multimap<std::string_view, Slot> slots_;
  // The pages that the loader made read-only once it had bound them.
  uintptr_t sealed_begin_ = 0;
  uintptr_t sealed_end_ = 0;
};

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_IMPORTS_H_
