// Implements the call that removes what is stored. admin.proto has the contract.
#ifndef SERVER_ADMIN_PRUNE_H_
#define SERVER_ADMIN_PRUNE_H_

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/committer.h"

namespace autotune {

absl::StatusOr<v1::PruneResponse> Prune(Store& store, Committer& committer,
                                        const v1::PruneRequest& request);

}  // namespace autotune

#endif  // SERVER_ADMIN_PRUNE_H_
