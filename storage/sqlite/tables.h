// How records lie in the tables. Each function runs inside its caller's transaction.

#ifndef STORAGE_SQLITE_TABLES_H_
#define STORAGE_SQLITE_TABLES_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/result_key.h"
#include "autotune/v1/record.pb.h"
#include "storage/sqlite/sqlite.h"

namespace autotune::tables {

// A record's standing in the cluster. Without a cluster, all are local.
enum Standing : uint8_t {
  kLocal = 0,
  kShared = 1,
  // Another daemon's result came first.
  kLost = 2,
  // A result that was shared before a failover or a restore, which may have lost it.
  kDoubted = 3,
};

// What a transaction changed.
struct Changes {
  std::vector<ResultKey> keys;
  bool devices = false;
  bool rules = false;
  bool replies = false;
  // The answers that the cluster had pruned, and that this store had tuned by itself: before the
  // pruning, so that they went, and since then.
  int64_t tuned_before_pruning = 0;
  int64_t tuned_since_pruning = 0;
};

// From the columns result, failures, revision, standing and checksum, starting at `first`. It is
// provisional if it is `clustered` and the cluster never had it. DATA_LOSS if it is damaged.
absl::StatusOr<v1::TuningResult> ResultAt(const sqlite::Row& row, int first, bool clustered,
                                          bool without_failures = false);
// From the bytes of a note. DATA_LOSS if it is damaged.
absl::StatusOr<v1::Record> NoteOf(absl::string_view bytes);

// The row of `answers` and its current result.
struct Current {
  int64_t answer;
  v1::TuningResult result;
};
absl::StatusOr<std::optional<Current>> CurrentOf(sqlite::Connection& connection,
                                                 const ResultKey& key, bool clustered);

// Rules, reports and prunings whose subjects start with `prefix` and come after `after`, in order.
absl::Status ForEachNote(sqlite::Connection& connection, const std::string& prefix,
                         const std::function<absl::Status(v1::Record)>& take,
                         const std::string& after = "");

// Adds a record as this daemon's own if it can stand, and returns the one that does stand.
absl::StatusOr<v1::Record> Add(sqlite::Connection& connection, const v1::Record& record,
                               bool clustered, Changes& changes);

// Takes a record that stands in the cluster.
absl::Status Adopt(sqlite::Connection& connection, const v1::Record& record, Changes& changes);

// After the cluster has judged a result: if it is still local, another came first.
absl::Status Concede(sqlite::Connection& connection, const v1::TuningResult& offered,
                     Changes& changes);

// For a copy of a store: files a record as it stood there, without judging it.
absl::Status Refile(sqlite::Connection& connection, const v1::Record& record, Standing standing);
// Removes an answer whose current result is missing, and notes the loss.
absl::Status Lose(sqlite::Connection& connection, const ResultKey& key);

}  // namespace autotune::tables

#endif  // STORAGE_SQLITE_TABLES_H_
