// The card's memory, which is the host's.
#ifndef AUTOTUNE_TESTS_REHEARSAL_MEMORY_H_
#define AUTOTUNE_TESTS_REHEARSAL_MEMORY_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

namespace rehearsal {

struct Range {
  const void* start = nullptr;
  int64_t bytes = 0;

  uintptr_t begin() const { return reinterpret_cast<uintptr_t>(start); }
  uintptr_t end() const { return begin() + bytes; }
  bool AlignedTo(int64_t alignment) const { return begin() % alignment == 0; }
  bool operator==(const Range&) const = default;
};

// What a kernel does to memory.
struct Effect {
  // It is written whole, but for gaps that any other effect on the same range leaves too.
  Range output;
  // Whatever else is read or written. The output is here too, if it is read.
  std::vector<Range> touched;
  std::function<void()> apply;
  // It writes more than the output.
  bool has_side_effects = false;
  // What later kernels do to the same memory.
  std::vector<std::function<void()>> then;
};

// A tuning launches thousands of kernels whose results nobody reads. So an effect is applied only
// when something depends on it, and never if its output is overwritten first. Not thread-safe.
class Memory {
 public:
  // Null if that would pass `limit_bytes` in all.
  void* Allocate(int64_t bytes, int64_t limit_bytes);
  // False unless `start` came from Allocate.
  bool Free(void* start);
  int64_t allocated_bytes() const { return allocated_bytes_; }

  std::optional<Range> AllocationOf(const void* pointer) const;
  bool Holds(const Range& range) const;

  void Defer(Effect effect);
  // Applies the effects that have to do with the range.
  void Settle(const Range& range);
  // The same for a range that is about to be written whole, which spares those that it hides.
  void Overwrite(const Range& range);
  // Drops the effects that are still to be applied.
  void Forget() { deferred_.clear(); }

 private:
  std::map<uintptr_t, Range> allocations_;
  int64_t allocated_bytes_ = 0;
  // No two of them share a byte.
  std::vector<Effect> deferred_;
};

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_MEMORY_H_
