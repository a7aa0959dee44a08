#include "client/formats/cells.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

std::string Trimmed(absl::string_view text) {
  // Most cells have no margins, and are not worth a search.
  if (text.empty() || (absl::ascii_isgraph(text.front()) && absl::ascii_isgraph(text.back())))
    return std::string(text);
  static const RE2 kMargins(R"(^[\s\pZ\x{FEFF}\x{200B}]+|[\s\pZ\x{FEFF}\x{200B}]+$)");
  std::string trimmed(text);
  RE2::GlobalReplace(&trimmed, kMargins, "");
  return trimmed;
}

std::string Normalized(absl::string_view name) {
  static const RE2 kBreaks(R"([\s\pZ-]+)");
  std::string normal = absl::AsciiStrToLower(Trimmed(name));
  if (!std::ranges::all_of(normal, absl::ascii_isalnum)) RE2::GlobalReplace(&normal, kBreaks, "_");
  return normal;
}

absl::StatusOr<int64_t> ParseInteger(absl::string_view text, char decimal_mark) {
  if (int64_t value = 0;
      std::ranges::all_of(text, absl::ascii_isdigit) && absl::SimpleAtoi(text, &value))
    return value;
  static const RE2 kPlain(R"(([+-]?\d+)(?:[.,](?:0{1,2}|0{4,}))?)");
  static const RE2 kGrouped(R"(([+-]?[1-9]\d{0,2}(?:([.,'’\pZ])\d{3})+)(?:[.,]0{1,2})?)");
  std::string digits;
  std::string separator;
  const std::string whole(text);
  static const RE2 kScientific(R"((\d)(?:[.,](\d*))?[eE]\+?(\d{1,2}))");
  std::string fraction;
  if (size_t exponent = 0; RE2::FullMatch(whole, kScientific, &digits, &fraction, &exponent)) {
    // A spreadsheet writes what it shows, so 4.10E+03 may have been 4096.
    if (fraction.size() < exponent)
      return Invalid(Quoted(text), " may be rounded; write the number with all its digits");
    if (fraction.find_first_not_of('0', exponent) != std::string::npos)
      return Invalid(Quoted(text), " is not a whole number");
    digits += fraction.substr(0, exponent);
  } else if (RE2::FullMatch(whole, kGrouped, &digits, &separator)) {
    const bool one_group = digits == whole && std::ranges::count(digits, separator[0]) == 1;
    const bool may_be_decimal = separator == "." || separator[0] == decimal_mark;
    if (one_group && may_be_decimal && (separator[0] == decimal_mark || digits.ends_with("000"))) {
      return Invalid(Quoted(text), " may be a fraction or thousands; write it without a separator");
    }
    absl::StrReplaceAll({{separator, ""}}, &digits);
  } else if (!RE2::FullMatch(whole, kPlain, &digits)) {
    return Invalid(Quoted(text), " is not a whole number written in full");
  }
  int64_t value = 0;
  if (!absl::SimpleAtoi(digits, &value))
    return Invalid(Quoted(text), " is too large: it overflows 64 bits");
  return value;
}

absl::StatusOr<double> ParseReal(absl::string_view text, char decimal_mark) {
  std::string pointed(text);
  std::ranges::replace(pointed, decimal_mark, '.');
  double value = 0;
  if (!absl::SimpleAtod(pointed, &value)) return Invalid(Quoted(text), " is not a number");
  return value;
}

// It takes BLAS's T and N too.
absl::StatusOr<bool> ParseBool(absl::string_view text) {
  if (bool value = false; absl::SimpleAtob(text, &value)) return value;
  if (const auto number = ParseInteger(text); number.ok() && (*number == 0 || *number == 1)) {
    return *number == 1;
  }
  return Invalid(Quoted(text), " is not 0, 1, true or false");
}

}  // namespace autotune
