// AgingMap is a cache of bounded size, and is not thread-safe. A full young half becomes the old
// half, and a hit there moves back. That is close to least-recently-used, with no list to keep.
#ifndef AUTOTUNE_BASE_AGING_MAP_H_
#define AUTOTUNE_BASE_AGING_MAP_H_

#include <cstddef>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/string_view.h"

namespace autotune {

template <typename Value>
class AgingMap {
 public:
  explicit AgingMap(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Returns the value, or null if the key is absent. The pointer is valid until the next call.
  const Value* Find(absl::string_view key) {
    if (const auto found = young_.find(key); found != young_.end()) return &found->second.value;
    auto old = old_.extract(key);
    return old ? Insert(std::move(old.key()), std::move(old.mapped())) : nullptr;
  }

  // `bytes` is what the value holds on the heap.
  void Put(std::string key, Value value, size_t bytes) {
    Insert(std::move(key), {std::move(value), bytes});
  }

 private:
  struct Entry {
    Value value;
    size_t bytes;
  };

  const Value* Insert(std::string key, Entry entry) {
    if (young_bytes_ > max_bytes_ / 2) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
    }
    young_bytes_ += key.size() + entry.bytes + 2 * sizeof(std::pair<std::string, Entry>);
    return &young_.insert_or_assign(std::move(key), std::move(entry)).first->second.value;
  }

  const size_t max_bytes_;
  size_t young_bytes_ = 0;
  absl::flat_hash_map<std::string, Entry> young_;
  absl::flat_hash_map<std::string, Entry> old_;
};

}  // namespace autotune

#endif  // AUTOTUNE_BASE_AGING_MAP_H_
