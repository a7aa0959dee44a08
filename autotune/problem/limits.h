// Range checks shared by convolutions and matmuls. Every size passes through one of these, so code
// that holds a canonical problem can do its index arithmetic in int64_t without overflow.
#ifndef AUTOTUNE_PROBLEM_LIMITS_H_
#define AUTOTUNE_PROBLEM_LIMITS_H_

#include <algorithm>
#include <bit>
#include <cstdint>

#include "absl/types/span.h"
#include "autotune/base/status.h"

namespace autotune {

// This limit holds for any size, stride or element count.
inline constexpr int64_t kMaxSize = int64_t{1} << 48;

inline absl::Status CheckSize(absl::string_view name, int64_t value, int64_t minimum = 1) {
  if (value < minimum) return Invalid(name, "=", value, " must be at least ", minimum);
  if (value > kMaxSize) return Invalid(name, "=", value, " is too large: the limit is 2^48");
  return absl::OkStatus();
}

// Returns the product of non-negative factors, or INVALID_ARGUMENT if it exceeds kMaxSize.
inline absl::StatusOr<int64_t> CheckedProduct(absl::string_view what,
                                              absl::Span<const int64_t> factors) {
  int64_t product = 1;
  for (const int64_t factor : factors) {
    if (__builtin_mul_overflow(product, factor, &product) || product > kMaxSize) {
      return Invalid(what, " is too large: it overflows the limit of 2^48 elements");
    }
  }
  return product;
}

// Returns the alignment to file a problem under. No library gains from more than `cap`.
inline absl::StatusOr<int64_t> CappedAlignment(int64_t alignment, int64_t element_bytes,
                                               int64_t cap) {
  if (alignment < element_bytes || !std::has_single_bit(static_cast<uint64_t>(alignment))) {
    return Invalid("alignment=", alignment, " must be a power of two, and at least the ",
                   element_bytes, " bytes of an element");
  }
  return std::min(alignment, cap);
}

inline int64_t RoundUp(int64_t value, int64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_LIMITS_H_
