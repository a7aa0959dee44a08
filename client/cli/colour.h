#ifndef CLIENT_CLI_COLOUR_H_
#define CLIENT_CLI_COLOUR_H_

#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"

namespace autotune::cli {

enum class Tone : uint8_t { kPlain, kBold, kDim, kGood, kDoubtful, kBad };

// Returns whether `fd` is a terminal that has colour, and NO_COLOR is unset or empty.
inline bool WantsColour(int fd = STDOUT_FILENO) {
  return isatty(fd) != 0 && absl::NullSafeStringView(std::getenv("NO_COLOR")).empty() &&
         absl::NullSafeStringView(std::getenv("TERM")) != "dumb";
}

inline std::string Painted(absl::string_view text, Tone tone, bool colour = WantsColour()) {
  constexpr std::array kCodes = {"", "1", "2", "32", "33", "31"};
  if (!colour || tone == Tone::kPlain || text.empty()) return std::string(text);
  return absl::StrCat("\x1b[", kCodes.at(static_cast<size_t>(tone)), "m", text, "\x1b[0m");
}

}  // namespace autotune::cli

#endif  // CLIENT_CLI_COLOUR_H_
