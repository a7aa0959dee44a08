// Implements the calls that pin or deny algorithms. admin.proto has the contracts.
#ifndef SERVER_ADMIN_RULES_H_
#define SERVER_ADMIN_RULES_H_

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "server/devices/fleet.h"
#include "storage/committer.h"

namespace autotune {

absl::StatusOr<v1::Rule> SetRule(Store& store, Committer& committer, const Fleet& fleet,
                                 const v1::SetRuleRequest& request);
absl::StatusOr<v1::SetRulesResponse> SetRules(Store& store, Committer& committer,
                                              const Fleet& fleet,
                                              const v1::SetRulesRequest& request);

}  // namespace autotune

#endif  // SERVER_ADMIN_RULES_H_
