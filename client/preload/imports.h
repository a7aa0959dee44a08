// Lists and rebinds the functions that a loaded library imports.

#ifndef CLIENT_PRELOAD_IMPORTS_H_
#define CLIENT_PRELOAD_IMPORTS_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

namespace autotune::preload {

// Holds only the imports whose names start with "cu".
class Imports {
 public:
  // Returns null if the library is not loaded, or is bound lazily, which would undo Rebind.
  static std::unique_ptr<Imports> Of(const char* library);

  // Makes the library call `function` for `name`. Returns false if it has no such import, or fails.
  bool Rebind(std::string_view name, void* function) const;

  struct Slot {
    void** place;
    void* original;
  };
  const std::multimap<std::string_view, Slot>& slots() const { return slots_; }

 private:
  std::multimap<std::string_view, Slot> slots_;
  // The loader made the pages in this range read-only once it had bound them.
  uintptr_t sealed_begin_ = 0;
  uintptr_t sealed_end_ = 0;
};

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_IMPORTS_H_
