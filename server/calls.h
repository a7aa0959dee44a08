// Checks the limits that all calls of the API share, without gRPC. The functions keep no state.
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

// Returns INVALID_ARGUMENT if a call of `count` items is past the limits.
absl::Status CheckLimits(int count, const std::string& build_id, const v1::SearchOptions& search);

// Returns all the families' members, in order. With `others` more, they must fit a call's limit.
absl::StatusOr<std::vector<v1::Problem>> MembersOf(
    const google::protobuf::RepeatedPtrField<v1::Family>& families, size_t others);

// Returns `limit`, or `fallback` for 0. A limit outside 0 to `most` is INVALID_ARGUMENT.
absl::StatusOr<int> LimitOr(int limit, int fallback, int most = 10'000);

}  // namespace autotune

#endif  // SERVER_CALLS_H_
