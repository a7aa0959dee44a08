// Early returns for absl::Status and absl::StatusOr, and errors built from pieces.
#ifndef AUTOTUNE_BASE_STATUS_H_
#define AUTOTUNE_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

#define AUTOTUNE_JOIN_INNER(a, b) a##b
#define AUTOTUNE_JOIN(a, b) AUTOTUNE_JOIN_INNER(a, b)

#define RETURN_IF_ERROR(...) \
  AUTOTUNE_RETURN_IF_ERROR(AUTOTUNE_JOIN(status_, __COUNTER__), __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): `temporary` is a name.
#define AUTOTUNE_RETURN_IF_ERROR(temporary, ...)                                   \
  do {                                                                             \
    if (absl::Status temporary = (__VA_ARGS__); !temporary.ok()) return temporary; \
  } while (false)
// NOLINTEND(bugprone-macro-parentheses)

// ASSIGN_OR_RETURN(const int x, Parse(text));
#define ASSIGN_OR_RETURN(target, ...) \
  AUTOTUNE_ASSIGN_OR_RETURN(AUTOTUNE_JOIN(status_or_, __COUNTER__), target, __VA_ARGS__)
// NOLINTBEGIN(bugprone-macro-parentheses): `target` is a declaration.
#define AUTOTUNE_ASSIGN_OR_RETURN(temporary, target, ...) \
  auto temporary = (__VA_ARGS__);                         \
  if (!temporary.ok()) return temporary.status();         \
  target = *std::move(temporary)
// NOLINTEND(bugprone-macro-parentheses)

namespace autotune {

// Returns the error for input that is wrong on any device.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Returns the error for valid input that this device or library does not support.
template <typename... Pieces>
absl::Status CannotRun(const Pieces&... reason) {
  return absl::UnimplementedError(absl::StrCat("this device cannot run it: ", reason...));
}

// Returns `status` with `where` and a colon before its message.
inline absl::Status At(absl::string_view where, const absl::Status& status) {
  return {status.code(), absl::StrCat(where, ": ", status.message())};
}

}  // namespace autotune

#endif  // AUTOTUNE_BASE_STATUS_H_
