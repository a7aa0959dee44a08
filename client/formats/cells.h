// Parses values as people type them and spreadsheets save them. All functions are thread-safe.
#ifndef AUTOTUNE_CLIENT_FORMATS_CELLS_H_
#define AUTOTUNE_CLIENT_FORMATS_CELLS_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune {

// Returns the text without the spaces around it, no-break ones included.
std::string Trimmed(absl::string_view text);

// Returns the name in lower case, with underscores for spaces and hyphens, as in "stride_h".
std::string Normalized(absl::string_view name);

// Takes "1024", "1024.0", "1,024" and "1.024E+03". `decimal_mark` is the one that the text's source
// is likely to use. "1.000" could be one or a thousand, and is refused.
absl::StatusOr<int64_t> ParseInteger(absl::string_view text, char decimal_mark = '.');
absl::StatusOr<double> ParseReal(absl::string_view text, char decimal_mark = '.');
absl::StatusOr<bool> ParseBool(absl::string_view text);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_CELLS_H_
