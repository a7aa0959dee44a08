#include "autotune/base/seconds.h"

#include <re2/re2.h>

#include <map>
#include <string>

#include "absl/strings/numbers.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

absl::StatusOr<double> ParseSeconds(absl::string_view text) {
  if (double seconds = 0; absl::SimpleAtod(text, &seconds)) return seconds;
  static const RE2 kPart(R"((\d{1,9}(?:\.\d*)?|\.\d+) ?(ns|us|ms|[smhdw]) ?)");
  static const std::map<std::string, double> kSeconds = {{"ns", 1e-9},  {"us", 1e-6},  {"ms", 1e-3},
                                                         {"s", 1},      {"m", 60},     {"h", 3600},
                                                         {"d", 86'400}, {"w", 604'800}};
  re2::StringPiece rest(text.data(), text.size());
  double total_s = 0;
  double count = 0;
  for (std::string unit; RE2::Consume(&rest, kPart, &count, &unit);)
    total_s += count * kSeconds.at(unit);
  if (rest.empty() && !text.empty()) return total_s;
  return Invalid(Quoted(text), " is not a time such as 500ms, 90s, 1h30m or 30d");
}

}  // namespace autotune
