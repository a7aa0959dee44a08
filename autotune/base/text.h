// Formats sizes and times for people, and makes users' own words safe to print. It is thread-safe.
#ifndef AUTOTUNE_BASE_TEXT_H_
#define AUTOTUNE_BASE_TEXT_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace autotune {

// Returns text such as "131 B" or "1.5 MiB".
std::string FormatBytes(uint64_t bytes);

// Returns text such as "12.3 us", "4.56 ms" or "1.20 s".
std::string FormatTime(double time_us);

// Returns the shortest text that reads back as the same value, in any locale.
std::string FormatExact(double value);

bool IsUtf8(absl::string_view text);

// Replaces control characters, direction overrides and invalid bytes with \xNN escapes.
std::string Printable(absl::string_view text);

// Returns the text made printable, quoted, and cut to a length that suits an error message.
std::string Quoted(absl::string_view text);

// Joins the words as "a, b or c".
std::string OneOf(const std::vector<std::string>& words);

// Returns text such as "1 job" or "2 jobs". `plural` is for a noun that takes more than an s.
std::string Counted(int64_t count, absl::string_view noun, absl::string_view plural = "");

// Returns the one of `known` that `word` is most likely a typo of, or "" if none is near.
std::string Nearest(absl::string_view word, const std::vector<std::string>& known);

absl::string_view WithoutByteOrderMark(absl::string_view text);

// Returns the host's name, made printable.
std::string HostName();

// Returns how many terminal columns printable text takes.
int DisplayWidth(absl::string_view text);

// Returns printable text cut to `width` columns, with "~" where something is missing.
std::string Truncate(absl::string_view text, int width);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_TEXT_H_
