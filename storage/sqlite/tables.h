// Reads and writes records in the tables. Each function runs inside its caller's transaction.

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

// Says whether the cluster has accepted a record. Without a cluster, all are local.
enum Standing : uint8_t {
  kLocal = 0,
  kShared = 1,
  // Another daemon's result came first.
  kLost = 2,
  // The result was shared before a failover or a restore, which may have lost it.
  kDoubted = 3,
};

// Collects what a transaction changed.
struct Changes {
  std::vector<ResultKey> keys;
  bool devices = false;
  // All rules are to be read again. Otherwise `new_rules` are the ones that were written.
  bool rules = false;
  std::vector<v1::Rule> new_rules;
  bool replies = false;
  // These count the answers that the cluster had pruned and that this store had tuned by itself:
  // before the pruning, so that they were removed, and since then.
  int64_t tuned_before_pruning = 0;
  int64_t tuned_since_pruning = 0;
};

// Reads the columns result, failures, revision, standing and checksum, starting at `first`. The
// result is provisional if `clustered` and the cluster never had it. Damage is DATA_LOSS.
absl::StatusOr<v1::TuningResult> ResultAt(const sqlite::Row& row, int first, bool clustered,
                                          bool without_failures = false);
// Takes the same columns, and returns the result as an encoded Record.
absl::StatusOr<std::string> EncodedRecordAt(const sqlite::Row& row, int first);
// Parses the bytes of a note. Returns DATA_LOSS if it is damaged.
absl::StatusOr<v1::Record> NoteOf(absl::string_view bytes);

// Holds the number of a row of `answers`, and its current result.
struct Current {
  int64_t answer;
  v1::TuningResult result;
};
absl::StatusOr<std::optional<Current>> CurrentOf(sqlite::Connection& connection,
                                                 const ResultKey& key, bool clustered);

// Visits in order the notes (records other than results) under `prefix` that come after `after`.
absl::Status ForEachNote(sqlite::Connection& connection, const std::string& prefix,
                         const std::function<absl::Status(v1::Record)>& take,
                         const std::string& after = "");

// Adds a record as this daemon's own if it can stand, and otherwise replaces it by the one that
// does.
absl::Status Add(sqlite::Connection& connection, v1::Record& record, bool clustered,
                 Changes& changes);

// Takes a record that stands in the cluster.
absl::Status Adopt(sqlite::Connection& connection, const v1::Record& record, Changes& changes);

// Marks an offered result as lost if it is still local or in doubt, since another came first.
absl::Status Concede(sqlite::Connection& connection, const v1::TuningResult& offered,
                     Changes& changes);

// Files a record in a copy of a store as it stood in the original, without judging it.
absl::Status Refile(sqlite::Connection& connection, v1::Record record, Standing standing);
// Removes an answer whose current result is missing, and notes the loss.
absl::Status Lose(sqlite::Connection& connection, const ResultKey& key);

}  // namespace autotune::tables

#endif  // STORAGE_SQLITE_TABLES_H_
