#include "storage/sqlite/schema.h"

#include <array>
#include <utility>
#include <vector>

#include "autotune/base/status.h"
#include "storage/migrations.h"
#include "storage/sqlite/tables.h"

namespace autotune {
namespace {

constexpr int64_t kApplicationId = 0x4154554e;  // "ATUN"

// The table `answers` has a row for each key, and `results` one for each revision. `notes` has all
// other records, and `spare_rules` a second copy of each rule for repairs.
constexpr std::array kMigrations = {
    R"sql(
  CREATE TABLE devices (
    model TEXT NOT NULL,
    library TEXT NOT NULL,
    version TEXT NOT NULL,
    device BLOB NOT NULL,  -- autotune.v1.Device
    answers INTEGER NOT NULL,
    PRIMARY KEY (model, library, version)
  ) STRICT;

  CREATE TABLE answers (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    model TEXT NOT NULL,
    library TEXT NOT NULL,
    version TEXT NOT NULL,
    problem TEXT NOT NULL,
    cache_state INTEGER NOT NULL,
    current INTEGER,  -- results.row; the columns below repeat that result, for filters
    name TEXT,
    operation TEXT,
    type INTEGER,
    time_us REAL,
    speedup REAL,
    tuned_at INTEGER,
    UNIQUE (model, library, version, problem, cache_state)
  ) STRICT;

  CREATE TABLE results (
    row INTEGER PRIMARY KEY,
    answer INTEGER NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    standing INTEGER NOT NULL,  -- 0 local, 1 shared, 2 lost to another daemon's
    result BLOB NOT NULL,       -- autotune.v1.TuningResult, without its failures
    failures BLOB NOT NULL      -- autotune.v1.TuningResult, with nothing else
  ) STRICT;
  CREATE INDEX results_by_answer ON results (answer);
  CREATE INDEX results_by_id ON results (id);
  CREATE INDEX local_results ON results (row) WHERE standing = 0;

  CREATE TABLE uses (
    answer INTEGER PRIMARY KEY,
    count INTEGER NOT NULL,
    last INTEGER NOT NULL
  ) STRICT;

  CREATE TABLE notes (
    subject TEXT PRIMARY KEY,
    rank INTEGER NOT NULL,
    made_at INTEGER NOT NULL,  -- of a report
    standing INTEGER NOT NULL,
    record BLOB NOT NULL       -- autotune.v1.Record: a rule, a report or a pruning
  ) STRICT;
  CREATE INDEX local_notes ON notes (standing) WHERE standing = 0;

  CREATE TABLE build_replies (
    subject TEXT PRIMARY KEY,
    answer BLOB NOT NULL,  -- autotune.v1.Answer
    replied_at INTEGER NOT NULL,
    shared INTEGER NOT NULL
  ) STRICT;
  CREATE INDEX local_build_replies ON build_replies (shared) WHERE NOT shared;

  CREATE TABLE queue (
    position INTEGER PRIMARY KEY,
    subject TEXT NOT NULL UNIQUE,
    fullness INTEGER NOT NULL,
    job BLOB NOT NULL  -- autotune.v1.Job
  ) STRICT;

  CREATE TABLE cluster (
    id TEXT NOT NULL,
    cursor INTEGER NOT NULL
  ) STRICT;
)sql",
    R"sql(
  DROP TABLE results;
  CREATE TABLE results (
    row INTEGER PRIMARY KEY,
    answer INTEGER NOT NULL,
    id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    standing INTEGER NOT NULL,  -- tables::Standing
    checksum TEXT NOT NULL,
    result BLOB NOT NULL,
    failures BLOB NOT NULL
  ) STRICT;
  CREATE INDEX results_by_answer ON results (answer);
  CREATE INDEX results_by_id ON results (id);
  CREATE INDEX local_results ON results (row) WHERE standing = 0;
  CREATE INDEX doubted_results ON results (revision) WHERE standing = 3;

  ALTER TABLE build_replies ADD COLUMN checksum TEXT NOT NULL DEFAULT '';
  ALTER TABLE cluster ADD COLUMN first_skipped INTEGER NOT NULL DEFAULT 0;
  CREATE TABLE spare_rules (subject TEXT PRIMARY KEY, record BLOB NOT NULL) STRICT;
  CREATE TABLE losses (subject TEXT PRIMARY KEY) STRICT;
  CREATE TABLE identity (id TEXT NOT NULL) STRICT;
  INSERT INTO identity VALUES (hex(randomblob(8)));
)sql",
    // Format 3 has the same tables. UpgradeNotes converts their rows.
    ""};

// A row that is damaged stays as it is, for a repair to find.
absl::Status UpgradeNotes(sqlite::Connection& connection) {
  std::vector<int64_t> rows;
  RETURN_IF_ERROR(connection.Run("SELECT rowid FROM notes WHERE subject GLOB 'report|*'", {},
                                 [&](const sqlite::Row& row) {
                                   rows.push_back(row.Integer(0));
                                   return absl::OkStatus();
                                 }));
  for (const int64_t rowid : rows) {
    absl::StatusOr<v1::Record> record;
    RETURN_IF_ERROR(connection.Run("SELECT record FROM notes WHERE rowid = ?", {rowid},
                                   [&](const sqlite::Row& row) {
                                     record = tables::NoteOf(row.Bytes(0));
                                     return absl::OkStatus();
                                   }));
    if (!record.ok()) continue;
    UpgradeRecord(*record);
    RETURN_IF_ERROR(connection.Run("UPDATE notes SET record = ? WHERE rowid = ?",
                                   {sqlite::Blob{record->SerializeAsString()}, rowid}));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Span<const char* const> Migrations() { return kMigrations; }

absl::StatusOr<int64_t> FormatOf(sqlite::Connection& connection, size_t latest) {
  ASSIGN_OR_RETURN(const int64_t application, connection.Integer("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, connection.Integer("PRAGMA user_version"));
  ASSIGN_OR_RETURN(const int64_t tables, connection.Integer("SELECT count(*) FROM sqlite_schema"));
  const bool blank = application == 0 && version == 0 && tables == 0;
  if (!blank && (application != kApplicationId || version < 1)) {
    return absl::FailedPreconditionError("this is another program's database");
  }
  if (std::cmp_greater(version, latest)) {
    return absl::FailedPreconditionError(absl::StrCat(
        "its format ", version, " is newer than this daemon's ", latest, "; upgrade autotuned"));
  }
  return version;
}

absl::Status Migrate(sqlite::Connection& connection, absl::Span<const char* const> migrations) {
  const auto latest = static_cast<int64_t>(migrations.size());
  ASSIGN_OR_RETURN(const int64_t version, FormatOf(connection, migrations.size()));
  if (version == 0) RETURN_IF_ERROR(connection.LayOutPages());
  connection.SetCheckpointOnClose(true);
  // FULL syncs the log at every commit, so what was acknowledged survives a power cut too.
  RETURN_IF_ERROR(
      connection.RunScript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA "
                           "journal_size_limit = 67108864"));
  // A batch of records then fits in the writer's memory, so that no page is written twice.
  RETURN_IF_ERROR(connection.RunScript("PRAGMA cache_size = -12000"));
  if (version == latest) return absl::OkStatus();
  return connection.Transaction([&] {
    for (const char* script : migrations.subspan(version)) {
      RETURN_IF_ERROR(connection.RunScript(script));
    }
    if (version == 2) RETURN_IF_ERROR(UpgradeNotes(connection));
    return connection.RunScript(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                                             "; PRAGMA user_version = ", latest));
  });
}

}  // namespace autotune
