// The calls with which an operator changes what is served. admin.proto has the contracts.

#ifndef SERVER_STEER_H_
#define SERVER_STEER_H_

#include "absl/status/statusor.h"
#include "server/node.h"

namespace autotune {

absl::StatusOr<v1::Rule> SetRule(Node& node, const v1::SetRuleRequest& request);
absl::StatusOr<v1::RetuneResponse> Retune(Node& node, const v1::RetuneRequest& request);
absl::StatusOr<v1::CancelResponse> Cancel(Node& node, const v1::CancelRequest& request);
absl::StatusOr<v1::PruneResponse> Prune(Node& node, const v1::PruneRequest& request);

}  // namespace autotune

#endif  // SERVER_STEER_H_
