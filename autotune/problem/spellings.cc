#include "autotune/problem/spellings.h"

#include <algorithm>

#include "absl/strings/str_split.h"

namespace autotune {
namespace {

// Returns the line of the table that has the word, or null.
const std::vector<std::string>* LineWith(absl::string_view word) {
  static const auto& lines = *new std::vector<std::vector<std::string>>([] {
    std::vector<std::vector<std::string>> split;
    const absl::string_view table =
#include "autotune/spellings.inc"
        ;
    for (const absl::string_view line : absl::StrSplit(table, '\n', absl::SkipEmpty()))
      split.push_back(absl::StrSplit(line, ' '));
    return split;
  }());
  const auto found = std::ranges::find_if(
      lines, [&](const auto& line) { return std::ranges::count(line, word) > 0; });
  return found == lines.end() ? nullptr : &*found;
}

}  // namespace

std::string OwnSpelling(absl::string_view word) {
  const std::vector<std::string>* line = LineWith(word);
  return line != nullptr ? line->front() : std::string(word);
}

std::vector<std::string> SpellingsOf(absl::string_view own) {
  const std::vector<std::string>* line = LineWith(own);
  return line != nullptr ? *line : std::vector{std::string(own)};
}

}  // namespace autotune
