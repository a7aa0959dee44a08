// SharedMap is a process-wide map that any thread may use, and that a child of `fork` finds
// unlocked. Each pair of types has one. It is never destroyed, as programs make calls at exit.
#ifndef AUTOTUNE_CLIENT_PRELOAD_SHARED_MAP_H_
#define AUTOTUNE_CLIENT_PRELOAD_SHARED_MAP_H_

#include <pthread.h>

#include <cstring>
#include <mutex>
#include <string_view>
#include <type_traits>
#include <unordered_map>
#include <utility>

namespace autotune::preload {

// Keys are compared by their bytes.
template <typename Key, typename Value>
class SharedMap {
 public:
  // Returns Value{} if the key is absent.
  static Value Find(const Key& key) {
    return With([&](Values& values) {
      const auto found = values.find(key);
      return found == values.end() ? Value{} : found->second;
    });
  }

  // Both return the old value, so that its destructor, which may call a library, runs unlocked.
  static Value Put(const Key& key, Value value) {
    return With([&](Values& values) { return std::exchange(values[key], std::move(value)); });
  }
  static Value Take(const Key& key) {
    return With([&](Values& values) {
      auto node = values.extract(key);
      return node ? std::move(node.mapped()) : Value{};
    });
  }

  // Returns body(values), which runs under the lock.
  static auto With(const auto& body) {
    SharedMap& map = Instance();
    const std::lock_guard lock(map.mutex_);
    return body(map.values_);
  }

 private:
  static_assert(std::has_unique_object_representations_v<Key>);
  struct ByBytes {
    size_t operator()(const Key& key) const {
      if constexpr (std::is_pointer_v<Key>) {
        return std::hash<Key>()(key);
      } else {
        return std::hash<std::string_view>()({reinterpret_cast<const char*>(&key), sizeof(key)});
      }
    }
    bool operator()(const Key& a, const Key& b) const {
      // NOLINTNEXTLINE(bugprone-sizeof-expression): a key may be a pointer.
      return std::memcmp(static_cast<const void*>(&a), static_cast<const void*>(&b), sizeof(Key)) ==
             0;
    }
  };
  using Values = std::unordered_map<Key, Value, ByBytes, ByBytes>;

  static SharedMap& Instance() {
    static SharedMap* const kMap = [] {
      auto* map = new SharedMap();
      const auto unlock = [] { Instance().mutex_.unlock(); };
      pthread_atfork([] { Instance().mutex_.lock(); }, unlock, unlock);
      return map;
    }();
    return *kMap;
  }

  std::mutex mutex_;
  Values values_;
};

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_SHARED_MAP_H_
