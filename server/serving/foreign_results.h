// Stores other tuners' results, whichever tuner they come from. The first result for a subject
// stands until an operator withdraws it. An error is the store's. Thread-safe.
#ifndef SERVER_SERVING_FOREIGN_RESULTS_H_
#define SERVER_SERVING_FOREIGN_RESULTS_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/v1/foreign.pb.h"
#include "storage/committer.h"

namespace autotune {

using ForeignVerdicts = std::vector<absl::StatusOr<v1::ForeignResult>>;

// Offers each result that is not an error, and replaces it by the one that stands or by the reason
// why it is refused. A `caller` that is not empty overrides `reported_by`.
absl::Status PushForeignResults(Committer& committer, const std::string& caller,
                                ForeignVerdicts& results);

}  // namespace autotune

#endif  // SERVER_SERVING_FOREIGN_RESULTS_H_
