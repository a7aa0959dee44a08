#include "client/formats/families.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/family.h"
#include "client/formats/cells.h"

namespace autotune {
namespace {

// Returns whether the text may be one number or a list, as 16,777,216 and 512,256,128 may.
bool IsGroupsOrList(absl::string_view text) {
  static const RE2 kGroupsOrList(R"([1-9]\d{0,2}(,[1-9]\d\d){2,})");
  return RE2::FullMatch(std::string(text), kGroupsOrList);
}

bool IsSizeField(const std::string& name) {
  constexpr std::array kSizes = {"m", "n", "k", "batch", "c", "d",
                                 "h", "w", "t", "r",     "s", "groups"};
  return std::ranges::count(kSizes, name) > 0;
}

// Replaces each range or list below `value` by 1. A form nests three deep.
void TakeSizes(nlohmann::json& value, const std::string& path, v1::Family& family) {
  if (std::ranges::count(path, '.') > 2) return;
  if (value.is_structured()) {
    for (const auto& item : value.items())
      TakeSizes(item.value(), path + (path.empty() ? "" : ".") + item.key(), family);
  } else if (value.is_string() && IsSeveralSizes(value.get<std::string>())) {
    (*family.mutable_sizes())[path] = value.get<std::string>();
    value = 1;
  }
}

}  // namespace

bool IsSeveralSizes(absl::string_view text, char decimal_mark) {
  if (absl::StrContains(text, "..")) return true;
  const absl::StatusOr<std::vector<int64_t>> sizes = ParseSizes(text);
  if (!sizes.ok() || sizes->size() < 2) return false;
  if (IsGroupsOrList(text))
    return std::ranges::is_sorted(*sizes) || std::ranges::is_sorted(*sizes, std::greater());
  // Where the comma is the decimal mark, "1,5" is a fraction.
  static const RE2 kFraction(R"(\d+,\d+)");
  return !ParseInteger(text, decimal_mark).ok() &&
         !(decimal_mark == ',' && RE2::FullMatch(std::string(text), kFraction));
}

std::vector<Input> InputsFromFields(ProblemKind kind, const Fields& fields,
                                    const Defaults& defaults, char decimal_mark) {
  const std::string name = fields.contains("name") ? fields.at("name") : "";
  Fields sizes;
  for (const auto& [field, text] : fields) {
    if (text.find_first_of(".,") == std::string::npos || !IsSizeField(field)) continue;
    if (IsSeveralSizes(text, decimal_mark)) {
      sizes.emplace(field, text);
    } else if (IsGroupsOrList(text)) {
      return {
          {IsUtf8(name) ? name : "",
           Invalid(field, ": ", Quoted(text),
                   " may be one size or several; leave out the commas, or add one at the end")}};
    }
  }
  if (sizes.empty()) {
    std::vector<Input> one;
    one.push_back(
        {IsUtf8(name) ? name : "", ProblemFromFields(kind, fields, defaults, decimal_mark)});
    return one;
  }
  const absl::StatusOr<std::vector<Member>> members = MembersOf(sizes);
  if (!members.ok()) return {{IsUtf8(name) ? name : "", members.status()}};
  std::vector<Input> inputs;
  for (const Member& member : *members) {
    Fields own = fields;
    own["name"] = NameOf(name, member);
    for (const auto& [field, size] : member) own[field] = absl::StrCat(size);
    inputs.push_back({.name = IsUtf8(name) ? own["name"] : "",
                      .problem = ProblemFromFields(kind, own, defaults, decimal_mark),
                      .in_family = true});
  }
  // A mistake in another field is told once.
  const auto fails_alike = [&](const Input& input) {
    return !input.problem.ok() && input.problem.status() == inputs[0].problem.status();
  };
  if (std::ranges::all_of(inputs, fails_alike)) inputs.resize(1);
  return inputs;
}

std::optional<absl::StatusOr<v1::Family>> FamilyFromJson(const std::string& json) {
  const auto is_shallow = [](int depth, auto /*event*/, auto& /*value*/) { return depth < 16; };
  nlohmann::json problem = nlohmann::json::parse(json, is_shallow, /*allow_exceptions=*/false);
  v1::Family family;
  for (nlohmann::json& form : problem) {
    if (form.is_object()) TakeSizes(form, "", family);
  }
  if (family.sizes().empty()) return std::nullopt;
  const absl::Status status = FromJson(problem.dump(), *family.mutable_problem());
  return status.ok() ? absl::StatusOr<v1::Family>(family) : status;
}

}  // namespace autotune
