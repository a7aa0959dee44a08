#include "autotune/base/text.h"

#include <unistd.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace autotune {
namespace {

struct Character {
  absl::string_view bytes;
  utf8proc_int32_t code_point;  // Negative for an invalid byte.
};

Character TakeCharacter(absl::string_view& text) {
  utf8proc_int32_t code_point = -1;
  const auto length = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  const Character character{text.substr(0, length > 0 ? length : 1), code_point};
  text.remove_prefix(character.bytes.size());
  return character;
}

// Most text is of this kind, and needs no decoding.
bool IsPrintableAscii(absl::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

bool SteersTerminal(utf8proc_int32_t code_point) {
  const utf8proc_category_t category = utf8proc_category(code_point);
  return category == UTF8PROC_CATEGORY_CC || category == UTF8PROC_CATEGORY_CF ||
         category == UTF8PROC_CATEGORY_ZL || category == UTF8PROC_CATEGORY_ZP;
}

// The distance counts insertions, deletions, replacements, and swaps of two neighbours.
size_t EditsBetween(absl::string_view a, absl::string_view b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1,
                        edits[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits.back().back();
}

}  // namespace

std::string FormatBytes(uint64_t bytes) {
  if (bytes < 1024) return absl::StrCat(bytes, " B");
  constexpr std::array kUnits = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return absl::StrFormat("%.*f %s", value < 100 ? 1 : 0, value, kUnits[unit]);
}

std::string FormatTime(double time_us) {
  const auto format = [](double value, const char* unit) {
    return absl::StrFormat("%.*f %s", (value < 100 ? 1 : 0) + (value < 10 ? 1 : 0), value, unit);
  };
  if (time_us < 1e3) return format(time_us, "us");
  return time_us < 1e6 ? format(time_us / 1e3, "ms") : format(time_us / 1e6, "s");
}

std::string FormatExact(double value) {
  std::array<char, 32> buffer{};
  return {buffer.data(), std::to_chars(buffer.begin(), buffer.end(), value).ptr};
}

bool IsUtf8(absl::string_view text) {
  if (IsPrintableAscii(text)) return true;
  while (!text.empty()) {
    if (TakeCharacter(text).code_point < 0) return false;
  }
  return true;
}

std::string Printable(absl::string_view text) {
  if (IsPrintableAscii(text)) return std::string(text);
  std::string result;
  while (!text.empty()) {
    const Character character = TakeCharacter(text);
    if (character.code_point >= 0 && !SteersTerminal(character.code_point)) {
      absl::StrAppend(&result, character.bytes);
      continue;
    }
    for (const char byte : character.bytes) {
      absl::StrAppendFormat(&result, "\\x%02x", static_cast<unsigned char>(byte));
    }
  }
  return result;
}

std::string Quoted(absl::string_view text) {
  return absl::StrCat("\"", Truncate(Printable(text.substr(0, 256)), 60), "\"");
}

std::string OneOf(const std::vector<std::string>& words) {
  std::string text;
  for (size_t i = 0; i < words.size(); ++i)
    absl::StrAppend(&text, i == 0 ? "" : i + 1 < words.size() ? ", " : " or ", words[i]);
  return text;
}

std::string Counted(int64_t count, absl::string_view noun, absl::string_view plural) {
  if (count == 1) return absl::StrCat("1 ", noun);
  return plural.empty() ? absl::StrCat(count, " ", noun, "s") : absl::StrCat(count, " ", plural);
}

std::string Nearest(absl::string_view word, const std::vector<std::string>& known) {
  std::string nearest;
  size_t least = word.size() < 3 ? 0 : word.size() < 7 ? 1 : 2;
  for (const std::string& candidate : known) {
    if (word.size() > candidate.size() + least) continue;
    const size_t edits = EditsBetween(word, candidate);
    if (edits > least || (edits == least && !nearest.empty())) continue;
    nearest = candidate;
    least = edits;
  }
  return nearest;
}

absl::string_view WithoutByteOrderMark(absl::string_view text) {
  return absl::StripPrefix(text, "\xEF\xBB\xBF");
}

std::string HostName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return Printable(host.data());
}

int DisplayWidth(absl::string_view text) {
  if (IsPrintableAscii(text)) return static_cast<int>(text.size());
  int width = 0;
  while (!text.empty()) width += utf8proc_charwidth(TakeCharacter(text).code_point);
  return width;
}

std::string Truncate(absl::string_view text, int width) {
  if (DisplayWidth(text) <= width) return std::string(text);
  std::string result;
  for (int used = 1; !text.empty();) {
    const Character character = TakeCharacter(text);
    used += utf8proc_charwidth(character.code_point);
    if (used > width) break;
    absl::StrAppend(&result, character.bytes);
  }
  return result + "~";
}

}  // namespace autotune
