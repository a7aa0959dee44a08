// What every call of the API has in common, apart from gRPC.
#ifndef SERVER_CALLS_H_
#define SERVER_CALLS_H_

#include <cstddef>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/search_options.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

inline constexpr size_t kMaxBuildIdBytes = 256;

// INVALID_ARGUMENT for a call past the limits.
absl::Status CheckLimits(int count, const std::string& build_id, const v1::SearchOptions& search);

// The members of all the families, in order. With `others`, they must be within a call's limit.
absl::StatusOr<std::vector<v1::Problem>> MembersOf(
    const google::protobuf::RepeatedPtrField<v1::Family>& families, size_t others);

// `limit`, or `fallback` for 0. INVALID_ARGUMENT above `most`.
absl::StatusOr<int> LimitOr(int limit, int fallback, int most = 10'000);

}  // namespace autotune

#endif  // SERVER_CALLS_H_
