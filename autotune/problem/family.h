// Expands a family, a problem with lists of sizes, into its members. Errors are INVALID_ARGUMENT.
#ifndef AUTOTUNE_PROBLEM_FAMILY_H_
#define AUTOTUNE_PROBLEM_FAMILY_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

inline constexpr size_t kMaxFamilyMembers = 10'000;

// Parses "1..512", "8..512:8" or "1, 8, 64..67". Each size comes once, in the order given.
absl::StatusOr<std::vector<int64_t>> ParseSizes(absl::string_view text);

// A Member has one value for each field that varies.
using Member = std::map<std::string, int64_t>;

// Returns every combination of the fields' sizes. The last field varies fastest.
absl::StatusOr<std::vector<Member>> MembersOf(const std::map<std::string, std::string>& sizes);

// Returns a name such as "qkv m=8", or "" for a family without a name.
std::string NameOf(const std::string& family_name, const Member& member);

// Returns the problem of each member, without validating it.
absl::StatusOr<std::vector<v1::Problem>> ProblemsOf(const v1::Family& family);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_FAMILY_H_
