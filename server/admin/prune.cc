#include "server/admin/prune.h"

#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/records/records.h"
#include "server/admin/reports.h"
#include "storage/postgres/cluster_registry.h"
#include "storage/postgres/cluster_uses.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

constexpr size_t kCommitBatch = 1000;

// An answer that only another daemon serves must not look unused.
absl::Status LearnAllUses(Store& store, ClusterLink& link) {
  RETURN_IF_ERROR(store.uses().Save());
  if (!link.configured()) return absl::OkStatus();
  const absl::Status learnt = link.With([&](postgres::Connection& connection) -> absl::Status {
    ASSIGN_OR_RETURN(const auto daemons, cluster::LiveDaemons(connection, link.daemon()));
    for (const v1::DaemonStats& daemon : daemons) {
      if (!daemon.shares_uses())
        return absl::FailedPreconditionError(Printable(daemon.name()) + " runs an older release");
    }
    for (int64_t cursor = 0;;) {
      ASSIGN_OR_RETURN(const auto totals, cluster::ChangedUses(connection, cursor, kCommitBatch));
      if (totals.empty()) return absl::OkStatus();
      RETURN_IF_ERROR(store.uses().Adopt(totals));
    }
  });
  if (learnt.ok()) return learnt;
  return absl::FailedPreconditionError(
      absl::StrCat("the cluster's uses are not known: ", learnt.message()));
}

absl::StatusOr<v1::PruneResponse> PruneAnswers(Store& store, Committer& committer,
                                               const v1::Filter& filter, bool dry_run) {
  if (filter.has_unused_for_s()) RETURN_IF_ERROR(LearnAllUses(store, committer.link()));
  v1::ListAnswersRequest page;
  *page.mutable_filter() = filter;
  v1::PruneResponse response;
  std::vector<v1::Record> batch;
  std::optional<ResultKey> last;
  size_t seen = kCommitBatch;
  const auto prune = [&](const Listed& listed) {
    ++seen;
    last = ResultKey::Of(listed.result);
    if (store.Rules()->PinOf(*last) != nullptr) {
      response.set_pinned(response.pinned() + 1);
      return absl::OkStatus();
    }
    response.set_pruned(response.pruned() + 1);
    if (!dry_run) batch.push_back(PruningOf(listed.result, absl::ToUnixSeconds(absl::Now())));
    return absl::OkStatus();
  };
  // Each page has a snapshot of its own, since the store's log cannot be reused while one is open.
  for (page.set_limit(kCommitBatch); std::exchange(seen, 0) == kCommitBatch; batch.clear()) {
    const std::optional<ResultKey> after = std::exchange(last, std::nullopt);
    RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) {
      return snapshot.ForEach(page, prune, after ? &*after : nullptr);
    }));
    RETURN_IF_ERROR(committer.CommitEverywhere(batch));
  }
  return response;
}

absl::StatusOr<v1::PruneResponse> PruneLosses(Store& store, bool dry_run) {
  v1::PruneResponse response;
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t count, snapshot.CountLosses());
    response.set_pruned(count);
    return absl::OkStatus();
  }));
  if (!dry_run) RETURN_IF_ERROR(store.ForgetLosses());
  return response;
}

}  // namespace

absl::StatusOr<v1::PruneResponse> Prune(Store& store, Committer& committer,
                                        const v1::PruneRequest& request) {
  if (request.has_answers())
    return PruneAnswers(store, committer, request.answers(), request.dry_run());
  if (request.has_reports())
    return PruneReports(store, committer, request.reports(), request.dry_run());
  if (request.losses()) return PruneLosses(store, request.dry_run());
  if (request.has_losses()) return v1::PruneResponse();
  const int64_t age_s = request.builds_older_than_s() + request.reports_older_than_s() +
                        request.models_older_than_s();
  if (request.what_case() == v1::PruneRequest::WHAT_NOT_SET || age_s < 0)
    return Invalid("name answers, or an age of builds, reports or models");
  v1::Record record;
  v1::Pruned& pruned = *record.mutable_pruned();
  const absl::Time last = absl::Now() - absl::Seconds(age_s);
  if (request.has_models_older_than_s()) {
    pruned.set_kind(v1::Pruned::MODELS);
    pruned.set_through(absl::ToUnixMicros(last));
  } else {
    pruned.set_kind(request.has_builds_older_than_s() ? v1::Pruned::BUILDS : v1::Pruned::REPORTS);
    pruned.set_through(absl::ToUnixSeconds(last));
  }
  v1::PruneResponse response;
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t count, snapshot.CountOlder(pruned));
    response.set_pruned(count);
    return absl::OkStatus();
  }));
  if (!request.dry_run()) RETURN_IF_ERROR(committer.Commit(record).status());
  return response;
}

}  // namespace autotune
