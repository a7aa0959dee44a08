// Reads a time as the flags of both programs take it.
#ifndef AUTOTUNE_BASE_SECONDS_H_
#define AUTOTUNE_BASE_SECONDS_H_

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune {

// Parses "60" (seconds), "500ms" or "1h30m".
absl::StatusOr<double> ParseSeconds(absl::string_view text);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_SECONDS_H_
