#include "server/cluster/use_sync.h"

#include "autotune/base/status.h"
#include "storage/postgres/cluster_uses.h"

namespace autotune {

absl::StatusOr<bool> UseSync::Step(postgres::Connection& connection) {
  constexpr size_t kBatch = 2000;
  if (offered_) {
    ASSIGN_OR_RETURN(const std::vector<Uses> totals, counts_.Totals(*offered_, kBatch));
    RETURN_IF_ERROR(cluster::ShareUses(connection, totals, cluster::Merge::kAtLeast));
    if (totals.size() == kBatch) return true;
    offered_.reset();
  }
  ASSIGN_OR_RETURN(const std::vector<Uses> fresh, counts_.TakeUnshared(kBatch));
  RETURN_IF_ERROR(cluster::ShareUses(connection, fresh, cluster::Merge::kAdd));
  ASSIGN_OR_RETURN(const std::vector<Uses> changed,
                   cluster::ChangedUses(connection, adopted_, kBatch));
  RETURN_IF_ERROR(counts_.Adopt(changed));
  return fresh.size() == kBatch || changed.size() == kBatch;
}

}  // namespace autotune
