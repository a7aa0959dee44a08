#include "autotune/frameworks/triton/settings.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune::triton {
namespace {

using Json = nlohmann::json;

constexpr size_t kMaxSettingsBytes = 8 << 10;
constexpr size_t kMaxNameBytes = 64;
constexpr int kMaxListDepth = 3;
// The tuners take the values of these settings for code, or for the names of files.
constexpr auto kCodeSettings =
    std::to_array<absl::string_view>({"pre_hook", "ir_override", "advanced_controls_file"});

bool IsName(const std::string& text) {
  return text.size() <= kMaxNameBytes &&
         std::ranges::all_of(text, [](char c) { return absl::ascii_isalnum(c) || c == '_'; });
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded.
bool IsPlain(const Json& value, int depth) {
  if (value.is_string()) return IsName(value.get_ref<const std::string&>());
  if (!value.is_array()) return !value.is_object();
  bool plain = depth < kMaxListDepth;
  for (const Json& each : value) plain = plain && IsPlain(each, depth + 1);
  return plain;
}

bool IsUnset(const Json& value) {
  return value.is_string() ? value.get_ref<const std::string&>().empty() : value.empty();
}

Json Parse(const std::string& json) {
  return Json::parse(json, nullptr, /*allow_exceptions=*/false);
}

}  // namespace

absl::StatusOr<std::string> PlainSettings(const std::string& json) {
  if (json.size() > kMaxSettingsBytes)
    return Invalid("the settings are larger than the limit of ", FormatBytes(kMaxSettingsBytes));
  const Json settings = Parse(json);
  if (!settings.is_object()) return Invalid("the settings are no JSON object");
  for (const auto& [name, value] : settings.items()) {
    if (name.empty() || !IsName(name)) return Invalid(Quoted(name), " is no name of a setting");
    if (!IsPlain(value, 0))
      return Invalid("the setting ", name, " is no number, boolean, short name or list of those");
    if (std::ranges::count(kCodeSettings, name) > 0 && !IsUnset(value))
      return Invalid("the setting ", name, " names code, which is never shared");
  }
  return settings.dump();
}

std::string SettingsText(const std::string& json) {
  std::vector<std::string> words;
  const Json settings = Parse(json);
  if (!settings.is_object()) return "";
  for (const auto& [name, value] : settings.items()) {
    if (!IsUnset(value))
      words.push_back(absl::StrCat(name, "=", absl::StrReplaceAll(value.dump(), {{"\"", ""}})));
  }
  return absl::StrJoin(words, " ");
}

}  // namespace autotune::triton
