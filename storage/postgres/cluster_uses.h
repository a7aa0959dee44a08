// The uses of each answer, summed over a cluster's daemons. Errors are postgres::Connection's.
#ifndef STORAGE_POSTGRES_CLUSTER_USES_H_
#define STORAGE_POSTGRES_CLUSTER_USES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "storage/postgres/postgres.h"
#include "storage/uses.h"

namespace autotune::cluster {

// How counts join those of the cluster: kAdd for uses that it has not heard of, and kAtLeast for
// a store's totals, of which it may know any part.
enum class Merge : uint8_t { kAdd, kAtLeast };
// Each key must come once.
absl::Status ShareUses(postgres::Connection& connection, const std::vector<Uses>& uses,
                       Merge merge);

// Up to `limit` of the totals that have changed since `cursor`, which it moves on.
absl::StatusOr<std::vector<Uses>> ChangedUses(postgres::Connection& connection, int64_t& cursor,
                                              int64_t limit);

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_CLUSTER_USES_H_
