// Keeps a store's counts of uses in step with those of its cluster.
#ifndef SERVER_CLUSTER_USE_SYNC_H_
#define SERVER_CLUSTER_USE_SYNC_H_

#include <optional>

#include "absl/status/statusor.h"
#include "storage/postgres/postgres.h"
#include "storage/sqlite/use_counts.h"

namespace autotune {

// Each connection needs a new one, since the cluster may have lost what an earlier one told it.
// Not thread-safe.
class UseSync {
 public:
  explicit UseSync(UseCounts& counts) : counts_(counts) {}

  // Does a bounded amount of work, and returns whether there is more. The store must have copied
  // the cluster's log, or it would pass over the uses of the answers that it lacks.
  absl::StatusOr<bool> Step(postgres::Connection& connection);

 private:
  UseCounts& counts_;
  // The store's totals have been offered up to this cursor. It is empty once they all have.
  std::optional<int64_t> offered_ = 0;
  int64_t adopted_ = 0;
};

}  // namespace autotune

#endif  // SERVER_CLUSTER_USE_SYNC_H_
