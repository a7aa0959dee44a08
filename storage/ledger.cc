#include "storage/ledger.h"

#include "autotune/base/status.h"
#include "storage/cluster_records.h"

namespace autotune {

absl::Status Ledger::Commit(std::vector<v1::Record>& records) {
  if (records.empty()) return absl::OkStatus();
  auto standing = link_.With(
      [&](postgres::Connection& connection) { return cluster::Offer(connection, records); });
  if (!standing.ok()) return store_.Add(records);
  RETURN_IF_ERROR(store_.Adopt(*standing, records));
  records = *std::move(standing);
  return absl::OkStatus();
}

absl::StatusOr<v1::Record> Ledger::Commit(v1::Record record) {
  std::vector<v1::Record> records = {std::move(record)};
  RETURN_IF_ERROR(Commit(records));
  return std::move(records[0]);
}

absl::StatusOr<std::optional<v1::TuningResult>> Ledger::Standing(const ResultKey& key) {
  const auto shared =
      link_.With([&](postgres::Connection& connection) { return cluster::Fetch(connection, key); });
  if (shared.ok() && !shared->empty()) RETURN_IF_ERROR(store_.Adopt(*shared, {}));
  ASSIGN_OR_RETURN(std::optional<tables::Current> current, store_.Current(key));
  return current ? std::optional(std::move(current->result)) : std::nullopt;
}

absl::Status Ledger::Freeze(std::vector<Reply>& replies) {
  if (replies.empty()) return absl::OkStatus();
  const bool shared = link_
                          .With([&](postgres::Connection& connection) {
                            return cluster::Freeze(connection, replies);
                          })
                          .ok();
  if (link_.configured() && !shared) {
    for (Reply& reply : replies) reply.answer.set_provisional(true);
  }
  return FreezeReplies(store_.database(), replies, shared);
}

}  // namespace autotune
