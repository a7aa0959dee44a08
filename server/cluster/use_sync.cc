#include "server/cluster/use_sync.h"

#include "autotune/base/status.h"
#include "storage/postgres/cluster_uses.h"

namespace autotune {

absl::StatusOr<bool> UseSync::Step(postgres::Connection& connection) {
  constexpr size_t kUsesPerStep = 2000;
  if (offered_) {
    ASSIGN_OR_RETURN(const std::vector<Uses> totals, counts_.Totals(*offered_, kUsesPerStep));
    RETURN_IF_ERROR(cluster::ShareUses(connection, totals, cluster::Merge::kAtLeast));
    if (totals.size() == kUsesPerStep) return true;
    offered_.reset();
  }
  ASSIGN_OR_RETURN(const std::vector<Uses> fresh, counts_.TakeUnshared(kUsesPerStep));
  RETURN_IF_ERROR(cluster::ShareUses(connection, fresh, cluster::Merge::kAdd));
  ASSIGN_OR_RETURN(const std::vector<Uses> changed,
                   cluster::ChangedUses(connection, adopted_, kUsesPerStep));
  RETURN_IF_ERROR(counts_.Adopt(changed));
  return fresh.size() == kUsesPerStep || changed.size() == kUsesPerStep;
}

}  // namespace autotune
