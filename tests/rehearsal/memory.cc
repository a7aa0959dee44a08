#include "tests/rehearsal/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <utility>

namespace rehearsal {
namespace {

bool Overlap(const Range& a, const Range& b) { return a.begin() < b.end() && b.begin() < a.end(); }

bool OverlapsAny(const std::vector<Range>& ranges, const Range& range) {
  return std::ranges::any_of(ranges, [&](const Range& other) { return Overlap(other, range); });
}

}  // namespace

void* Memory::Allocate(int64_t bytes, int64_t limit_bytes) {
  if (bytes > limit_bytes - allocated_bytes_) return nullptr;
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) return nullptr;
  const Range range{start, bytes};
  allocations_[range.begin()] = range;
  allocated_bytes_ += bytes;
  return start;
}

bool Memory::Free(void* start) {
  const std::optional<Range> range = AllocationOf(start);
  if (!range || range->start != start) return false;
  std::erase_if(deferred_, [&](const Effect& effect) { return Overlap(effect.output, *range); });
  Settle(*range);
  allocations_.erase(range->begin());
  allocated_bytes_ -= range->bytes;
  munmap(start, range->bytes);
  return true;
}

std::optional<Range> Memory::AllocationOf(const void* pointer) const {
  const Range byte{pointer, 1};
  const auto after = allocations_.upper_bound(byte.begin());
  if (after == allocations_.begin() || !Overlap(std::prev(after)->second, byte)) return {};
  return std::prev(after)->second;
}

bool Memory::Holds(const Range& range) const {
  const std::optional<Range> allocation = AllocationOf(range.start);
  return allocation && range.end() <= allocation->end();
}

void Memory::Defer(Effect effect) {
  const auto same_output = [&](const Effect& old) { return old.output == effect.output; };
  if (!OverlapsAny(effect.touched, effect.output)) std::erase_if(deferred_, same_output);
  // A kernel that adds to its output, again and again, need not be applied yet either.
  const auto before = std::ranges::find_if(deferred_, same_output);
  if (before != deferred_.end() && before->touched == effect.touched) {
    before->then.push_back(std::move(effect.apply));
    before->has_side_effects |= effect.has_side_effects;
    return;
  }
  Settle(effect.output);
  for (const Range& range : effect.touched) Settle(range);
  deferred_.push_back(std::move(effect));
}

void Memory::Overwrite(const Range& range) {
  std::erase_if(deferred_, [&](const Effect& effect) {
    return !effect.has_side_effects && effect.output.begin() >= range.begin() &&
           effect.output.end() <= range.end();
  });
  Settle(range);
}

void Memory::Settle(const Range& range) {
  std::erase_if(deferred_, [&](const Effect& effect) {
    const bool due = Overlap(effect.output, range) || OverlapsAny(effect.touched, range);
    if (!due) return false;
    effect.apply();
    for (const auto& later : effect.then) later();
    return true;
  });
}

}  // namespace rehearsal
