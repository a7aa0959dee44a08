// Reads and writes the cluster's log of records, and its builds' replies. Errors are
// postgres::Connection's.

#ifndef STORAGE_POSTGRES_CLUSTER_RECORDS_H_
#define STORAGE_POSTGRES_CLUSTER_RECORDS_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/problem/result_key.h"
#include "autotune/v1/record.pb.h"
#include "storage/postgres/postgres.h"
#include "storage/sqlite/replies.h"

namespace autotune::cluster {

// Each function below skips a row that is damaged, invalid or of a newer release. A damaged row
// gives way to any record that is offered for its subject.

// Adds the records that can stand, and returns for each the one that does. Offering a record twice
// does no harm. A `doubted` result, which the cluster had once, needs only the highest revision; if
// it has been pruned since, the pruning is returned.
absl::StatusOr<std::vector<v1::Record>> Offer(postgres::Connection& connection,
                                              absl::Span<const v1::Record> records,
                                              bool doubted = false);

// Returns the key's pruning and its latest result, as far as they exist.
absl::StatusOr<std::vector<v1::Record>> Fetch(postgres::Connection& connection,
                                              const ResultKey& key);

struct LogPage {
  std::vector<v1::Record> records;
  // This is the last row's number, or the given cursor if there was no row.
  int64_t cursor = 0;
  bool has_more = false;
  // This is the number of the first row of a newer release, or 0 if there is none.
  int64_t first_newer = 0;
};
absl::StatusOr<LogPage> ReadLog(postgres::Connection& connection, int64_t cursor, int limit);

// Names a row that some daemon has found damaged, and that is still in the log.
struct DamagedRow {
  int64_t seq;
  std::string subject;
  // Only a result has an id.
  std::string id;
};
absl::StatusOr<std::vector<DamagedRow>> DamagedRows(postgres::Connection& connection);

// Records each answer as the first, or overwrites it with the earlier first reply. Returns how many
// it left as they were, because that reply is damaged.
absl::StatusOr<int> Freeze(postgres::Connection& connection, std::vector<BuildReply>& replies);

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_CLUSTER_RECORDS_H_
