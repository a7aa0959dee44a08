#ifndef SERVER_DIFF_H_
#define SERVER_DIFF_H_

#include "absl/status/statusor.h"
#include "server/node.h"

namespace autotune {

// Compares what is served, under the default constraints, on two devices or library versions.
absl::StatusOr<v1::DiffResponse> Diff(Node& node, const v1::DiffRequest& request);

}  // namespace autotune

#endif  // SERVER_DIFF_H_
