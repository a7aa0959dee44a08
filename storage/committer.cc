#include "storage/committer.h"

#include "autotune/base/status.h"
#include "autotune/records/records.h"
#include "storage/postgres/cluster_records.h"
#include "storage/postgres/cluster_schema.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

// Wraps the store's status, so that it is not taken for an error of the cluster.
struct Outcome {
  absl::Status status;
};
using Stored = absl::StatusOr<Outcome>;

}  // namespace

absl::Status Committer::Commit(std::vector<v1::Record>& records) {
  return Commit(records, [&] { return store_.Add(records); });
}

absl::Status Committer::CommitEverywhere(std::vector<v1::Record>& records) {
  return Commit(records, [&] {
    return link_.configured() ? absl::FailedPreconditionError(
                                    "the cluster cannot be reached; try again once it can")
                              : store_.Add(records);
  });
}

absl::Status Committer::Commit(std::vector<v1::Record>& records,
                               const std::function<absl::Status()>& without_cluster) {
  if (records.empty()) return absl::OkStatus();
  // Each write to the store is made within the call, so that none comes after a failover is
  // noticed.
  const auto adopted = link_.With([&](postgres::Connection& connection) -> Stored {
    for (v1::Record& record : records) Seal(record);
    ASSIGN_OR_RETURN(std::vector<v1::Record> standing, cluster::Offer(connection, records));
    const Outcome outcome{store_.Adopt(standing, records)};
    records = std::move(standing);
    return outcome;
  });
  return adopted.ok() ? adopted->status : without_cluster();
}

absl::StatusOr<v1::Record> Committer::Commit(v1::Record record) {
  std::vector<v1::Record> records = {std::move(record)};
  RETURN_IF_ERROR(Commit(records));
  return std::move(records[0]);
}

absl::StatusOr<std::optional<v1::TuningResult>> Committer::Standing(const ResultKey& key) {
  const auto shared = link_.With([&](postgres::Connection& connection) -> Stored {
    ASSIGN_OR_RETURN(const std::vector<v1::Record> records, cluster::Fetch(connection, key));
    return Outcome{records.empty() ? absl::OkStatus() : store_.Adopt(records, {})};
  });
  if (shared.ok()) RETURN_IF_ERROR(shared->status);
  ASSIGN_OR_RETURN(std::optional<tables::Current> current, store_.Current(key));
  if (!current) return std::nullopt;
  if (!shared.ok() || !current->result.provisional()) return std::move(current->result);
  // Another daemon may be waiting for this provisional result, so it is offered at once.
  v1::Record whole;
  RETURN_IF_ERROR(Snapshot::Take(store_, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<Listed> history, snapshot.History(key));
    *whole.mutable_result() = history.empty() ? current->result : history[0].result;
    return absl::OkStatus();
  }));
  whole.mutable_result()->clear_provisional();
  ASSIGN_OR_RETURN(const v1::Record standing, Commit(std::move(whole)));
  return standing.result();
}

absl::Status Committer::Freeze(std::vector<BuildReply>& replies) {
  if (replies.empty()) return absl::OkStatus();
  const auto mark_provisional = [&] {
    for (BuildReply& reply : replies) reply.answer.set_provisional(true);
  };
  const auto shared = link_.With([&](postgres::Connection& connection) -> Stored {
    // After a failover, another daemon may hold a first reply that the cluster has lost.
    ASSIGN_OR_RETURN(const bool settled, cluster::IsSettled(connection));
    if (!settled) mark_provisional();
    ASSIGN_OR_RETURN(const int damaged, cluster::Freeze(connection, replies));
    return Outcome{damaged > 0 ? ReplyLost() : FreezeReplies(store_.database(), replies, true)};
  });
  if (shared.ok()) return shared->status;
  if (link_.configured()) mark_provisional();
  return FreezeReplies(store_.database(), replies, false);
}

}  // namespace autotune
