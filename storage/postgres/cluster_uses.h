// Sums the uses of each answer over a cluster's daemons. Errors are postgres::Connection's.
#ifndef STORAGE_POSTGRES_CLUSTER_USES_H_
#define STORAGE_POSTGRES_CLUSTER_USES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "storage/postgres/postgres.h"
#include "storage/uses.h"

namespace autotune::cluster {

// Says how counts join those of the cluster. kAdd is for uses that it has not heard of, and
// kAtLeast is for a store's totals, of which it may know any part.
enum class Merge : uint8_t { kAdd, kAtLeast };
// Each key may appear only once in `uses`.
absl::Status ShareUses(postgres::Connection& connection, const std::vector<Uses>& uses,
                       Merge merge);

// Returns up to `limit` of the totals that have changed since `cursor`, and advances `cursor`.
absl::StatusOr<std::vector<Uses>> ChangedUses(postgres::Connection& connection, int64_t& cursor,
                                              int64_t limit);

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_CLUSTER_USES_H_
