// Stores and withdraws other tuners' results, whichever tuner they come from.
//
// The first result for a subject stands until an operator withdraws it. An error from either
// function is the store's, unless its comment says otherwise. Both are thread-safe.
#ifndef SERVER_SERVING_FOREIGN_RESULTS_H_
#define SERVER_SERVING_FOREIGN_RESULTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/committer.h"

namespace autotune {

using ForeignVerdicts = std::vector<absl::StatusOr<v1::ForeignResult>>;

// Offers each result that is not an error, and replaces it by the one that stands or by the reason
// why it is refused. A `caller` that is not empty overrides `reported_by`.
absl::Status PushForeignResults(Committer& committer, const std::string& caller,
                                ForeignVerdicts& results);

// Implements the call of that name in admin.proto. It returns NOT_FOUND for an unknown id.
absl::StatusOr<v1::PruneResponse> WithdrawReport(Store& store, Committer& committer,
                                                 const v1::WithdrawReportRequest& request);

}  // namespace autotune

#endif  // SERVER_SERVING_FOREIGN_RESULTS_H_
