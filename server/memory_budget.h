#ifndef SERVER_MEMORY_BUDGET_H_
#define SERVER_MEMORY_BUDGET_H_

#include <atomic>
#include <cstddef>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "autotune/base/text.h"

namespace autotune {

// Limits the memory that calls keep while they wait for a job or for their reader. Thread-safe.
class MemoryBudget {
 public:
  static constexpr size_t kDefaultBytes = 256 << 20;
  // A share this small is never refused, so small calls go on while large ones use up the budget.
  static constexpr size_t kSmallBytes = 16 << 10;

  explicit MemoryBudget(size_t limit_bytes = kDefaultBytes) : limit_bytes_(limit_bytes) {}

  size_t used_bytes() const { return used_bytes_; }
  // Returns whether any share was refused since the last call.
  bool TakePressure() { return refused_.exchange(false); }

  // Holds a part of the budget until it is destroyed. Not thread-safe.
  class Share {
   public:
    explicit Share(MemoryBudget& budget) : budget_(budget) {}
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share() { budget_.used_bytes_ -= bytes_; }

    // On RESOURCE_EXHAUSTED, the share keeps its size.
    absl::Status Resize(size_t bytes) {
      if (ResizeWithin(bytes, budget_.limit_bytes_)) return absl::OkStatus();
      budget_.refused_ = true;
      return absl::ResourceExhaustedError(
          absl::StrCat("the calls under way hold the ", FormatBytes(budget_.limit_bytes_),
                       " that they may; try again later, or with fewer problems"));
    }
    // Resizes within a quarter of the budget. Use it for memory that only makes a call faster.
    bool ResizeIfSpare(size_t bytes) { return ResizeWithin(bytes, budget_.limit_bytes_ / 4); }

   private:
    bool ResizeWithin(size_t bytes, size_t limit) {
      const size_t used = budget_.used_bytes_ += bytes - bytes_;
      const bool fits = used <= limit || bytes <= bytes_ || bytes <= kSmallBytes;
      if (!fits) budget_.used_bytes_ -= bytes - bytes_;
      if (fits) bytes_ = bytes;
      return fits;
    }

    MemoryBudget& budget_;
    size_t bytes_ = 0;
  };

 private:
  const size_t limit_bytes_;
  std::atomic<size_t> used_bytes_ = 0;
  std::atomic<bool> refused_ = false;
};

}  // namespace autotune

#endif  // SERVER_MEMORY_BUDGET_H_
