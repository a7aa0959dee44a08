#include "storage/schema.h"

#include <array>

#include "autotune/base/status.h"

namespace autotune {
namespace {

constexpr int64_t kApplicationId = 0x4154554e;  // "ATUN"

constexpr std::array kMigrations = {R"sql(
  CREATE TABLE devices (
    model TEXT NOT NULL,
    library TEXT NOT NULL,
    version TEXT NOT NULL,
    device BLOB NOT NULL,  -- autotune.v1.Device
    PRIMARY KEY (model, library, version)
  ) STRICT;

  CREATE TABLE results (
    problem TEXT NOT NULL,
    model TEXT NOT NULL,
    library TEXT NOT NULL,
    version TEXT NOT NULL,
    cache_state INTEGER NOT NULL,
    revision INTEGER NOT NULL,
    result BLOB NOT NULL,    -- autotune.v1.TuningResult, without its failures
    failures BLOB NOT NULL,  -- autotune.v1.TuningResult, with nothing else
    PRIMARY KEY (problem, model, library, version, cache_state, revision)
  ) STRICT;

  CREATE TABLE build_replies (
    build_id TEXT NOT NULL,
    problem TEXT NOT NULL,
    model TEXT NOT NULL,
    library TEXT NOT NULL,
    version TEXT NOT NULL,
    cache_state INTEGER NOT NULL,
    constraints TEXT NOT NULL,
    answer BLOB NOT NULL,  -- autotune.v1.Answer
    replied_at_unix_s INTEGER NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (build_id, problem, model, library, version, cache_state, constraints)
  ) STRICT;
)sql"};

}  // namespace

absl::Span<const char* const> Migrations() { return kMigrations; }

absl::Status Migrate(sqlite::Connection& connection, absl::Span<const char* const> migrations) {
  ASSIGN_OR_RETURN(const int64_t application, connection.Integer("PRAGMA application_id"));
  ASSIGN_OR_RETURN(const int64_t version, connection.Integer("PRAGMA user_version"));
  ASSIGN_OR_RETURN(const int64_t tables, connection.Integer("SELECT count(*) FROM sqlite_schema"));
  const bool blank = application == 0 && version == 0 && tables == 0;
  if (!blank && (application != kApplicationId || version < 1)) {
    return absl::FailedPreconditionError("this is another program's database");
  }
  const auto latest = static_cast<int64_t>(migrations.size());
  if (version > latest) {
    return absl::FailedPreconditionError(absl::StrCat(
        "its format ", version, " is newer than this daemon's ", latest, "; upgrade autotuned"));
  }
  connection.SetCheckpointOnClose(true);
  // FULL syncs the log at every commit, so what was acknowledged survives a power cut too.
  RETURN_IF_ERROR(connection.RunScript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL"));
  if (version == latest) return absl::OkStatus();
  return connection.Transaction([&] {
    for (const char* script : migrations.subspan(version)) {
      RETURN_IF_ERROR(connection.RunScript(script));
    }
    return connection.RunScript(absl::StrCat("PRAGMA application_id = ", kApplicationId,
                                             "; PRAGMA user_version = ", latest));
  });
}

}  // namespace autotune
