#include "autotune/problem/data_type.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/spellings.h"

namespace autotune {
namespace {

struct TypeRow {
  v1::DataType type;
  const char* name;
  int bytes;
  v1::DataType compute;
};

constexpr auto kTypes = std::to_array<TypeRow>({
    {v1::DATA_TYPE_UNSPECIFIED, "?", 0, v1::F32},
    {v1::F16, "f16", 2, v1::F32},
    {v1::BF16, "bf16", 2, v1::F32},
    {v1::F32, "f32", 4, v1::F32},
    {v1::F64, "f64", 8, v1::F64},
    {v1::S8, "s8", 1, v1::S32},
    {v1::S32, "s32", 4, v1::S32},
    {v1::F8E4M3, "f8e4m3", 1, v1::F32},
    {v1::F8E5M2, "f8e5m2", 1, v1::F32},
    {v1::C64, "c64", 8, v1::F32},
    {v1::C128, "c128", 16, v1::F64},
});

const TypeRow& RowOf(v1::DataType type) {
  const auto* row = std::ranges::find(kTypes, type, &TypeRow::type);
  return row == kTypes.end() ? kTypes.front() : *row;
}

}  // namespace

std::string TypeName(v1::DataType type) { return RowOf(type).name; }

int TypeBytes(v1::DataType type) { return RowOf(type).bytes; }

v1::DataType DefaultComputeType(v1::DataType input) { return RowOf(input).compute; }

absl::StatusOr<v1::DataType> ParseType(absl::string_view text) {
  const std::string lower = absl::AsciiStrToLower(text);
  const absl::string_view wanted = absl::StripPrefix(lower, "torch.");
  const std::string own = OwnSpelling(wanted);
  const auto* found = std::ranges::find(kTypes, own, &TypeRow::name);
  if (found != kTypes.end() && found->bytes > 0) return found->type;
  std::string names;
  std::vector<std::string> spellings;
  for (const TypeRow& row : kTypes) {
    if (row.bytes == 0) continue;
    const std::vector<std::string> words = SpellingsOf(row.name);
    spellings.insert(spellings.begin(), words.front());
    spellings.insert(spellings.end(), words.begin() + 1, words.end());
    absl::StrAppend(&names, " ", row.name);
  }
  const std::string near = Nearest(wanted, spellings);
  return Invalid(Quoted(text), " is not a type; ",
                 near.empty() ? "use" : "did you mean " + near + "? Use", " one of", names);
}

}  // namespace autotune
