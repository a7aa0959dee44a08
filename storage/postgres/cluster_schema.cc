#include "storage/postgres/cluster_schema.h"

#include <vector>

#include "autotune/base/status.h"

namespace autotune::cluster {
namespace {

constexpr int64_t kClusterFormat = 2;

// This script does nothing where it has run already, since several daemons may start at once.
constexpr const char* kCreate = R"sql(DO $$ BEGIN
  IF to_regclass('autotuned_meta') IS NOT NULL THEN RETURN; END IF;
  CREATE TABLE autotuned_meta (format bigint NOT NULL, id uuid NOT NULL, generation uuid NOT NULL);
  INSERT INTO autotuned_meta VALUES (1, gen_random_uuid(), gen_random_uuid());
  CREATE TABLE autotuned_records (
    seq bigserial PRIMARY KEY,
    subject bytea NOT NULL,
    rank bigint NOT NULL,
    id bytea NOT NULL DEFAULT '',  -- of a result
    reported_at bigint,            -- of a report
    record bytea NOT NULL,         -- autotune.v1.Record
    UNIQUE (subject, rank));
  CREATE TABLE autotuned_build_replies (
    subject bytea PRIMARY KEY,
    answer bytea NOT NULL,  -- autotune.v1.Answer
    replied_at bigint NOT NULL DEFAULT floor(extract(epoch FROM now())));
  CREATE TABLE autotuned_daemons (
    name bytea PRIMARY KEY,
    alive_until timestamptz NOT NULL,
    devices bytea NOT NULL,  -- autotune.wire.DeviceList
    stats bytea NOT NULL);   -- autotune.v1.DaemonStats
  CREATE TABLE autotuned_jobs (
    id bigserial PRIMARY KEY,
    subject bytea NOT NULL,
    lane bytea NOT NULL,  -- the device model and library version
    job bytea NOT NULL,   -- autotune.v1.Job
    fullness bigint NOT NULL,
    lasting boolean NOT NULL,     -- it stays when its watchers have left
    background boolean NOT NULL,  -- no caller waits for it
    turn bigint NOT NULL,
    watchers bytea[] NOT NULL,
    queued_at timestamptz NOT NULL DEFAULT now(),
    holder bytea,  -- empty if it was cancelled
    lease_until timestamptz NOT NULL DEFAULT '-infinity',
    attempts bigint NOT NULL DEFAULT 0,
    progress bytea,  -- autotune.v1.Progress
    outcome bytea);  -- autotune.wire.JobOutcome
  CREATE UNIQUE INDEX ON autotuned_jobs (subject) WHERE outcome IS NULL;
  CREATE INDEX ON autotuned_jobs (lane, background, turn, id) WHERE outcome IS NULL;
  CREATE INDEX ON autotuned_jobs (turn) WHERE holder IS NULL AND NOT background;
  CREATE INDEX ON autotuned_jobs (lease_until) WHERE holder IS NOT NULL;
END $$)sql";

// A daemon of format 1 copies any row unchecked, so it must leave. Its next heartbeat fails on the
// column `format`. It then connects again, and is told to upgrade.
constexpr const char* kToFormat2 = R"sql(DO $$ BEGIN
  IF (SELECT max(format) FROM autotuned_meta) != 1 THEN RETURN; END IF;
  UPDATE autotuned_meta SET format = 2;
  ALTER TABLE autotuned_meta ADD server text,
    ADD generation_since timestamptz NOT NULL DEFAULT now(),
    ADD quiet_since timestamptz;  -- the last sign of life before this generation
  DELETE FROM autotuned_daemons;
  ALTER TABLE autotuned_daemons ADD format bigint,
    ADD CONSTRAINT upgrade_autotuned_to_stay_in_this_cluster CHECK (format IS NOT NULL);
  ALTER TABLE autotuned_records ADD digest bytea;  -- of a record that has no checksum of its own
  UPDATE autotuned_records SET digest = sha256(int8send(rank) || record);
  ALTER TABLE autotuned_build_replies ADD digest bytea;
  UPDATE autotuned_build_replies SET digest = sha256(subject || answer);
  CREATE TABLE IF NOT EXISTS autotuned_devices (
    name bytea PRIMARY KEY,  -- the model and its library versions
    device bytea NOT NULL);  -- autotune.v1.Device
  CREATE TABLE autotuned_stores (
    id bytea PRIMARY KEY,
    log bytea NOT NULL,  -- the last that it caught up with
    seen_at timestamptz NOT NULL);
  CREATE TABLE autotuned_damaged (seq bigint, subject bytea, rank bigint, id bytea, record bytea,
    UNIQUE (seq, rank));
END $$)sql";

// A daemon that does not know this table works beside it, so the format stays.
constexpr const char* kAddUses = R"sql(DO $$ BEGIN
  IF to_regclass('autotuned_uses') IS NOT NULL THEN RETURN; END IF;
  CREATE TABLE autotuned_uses (
    model bytea, library bytea, version bytea, problem bytea, cache_state bigint,
    count bigint NOT NULL,
    last bigint NOT NULL,  -- in Unix seconds
    seq bigserial UNIQUE,  -- of its latest change
    PRIMARY KEY (model, library, version, problem, cache_state));
END $$)sql";

// A standby has a start time of its own, and a restored table a new oid.
#define AUTOTUNE_SERVER_SQL \
  "(extract(epoch FROM pg_postmaster_start_time()) || '/' || 'autotuned_records'::regclass::oid)"
#define AUTOTUNE_LOG_SQL "(id || '/' || generation)::bytea"

// A daemon that freezes within a transaction keeps its lock, and no timeout of the server's ends
// that. The others time out, connect again, and come here.
constexpr const char* kEvictStalled = R"sql(DO $$ BEGIN
  PERFORM pg_terminate_backend(pid) FROM pg_stat_activity
  WHERE datname = current_database() AND usename = current_user AND wait_event = 'ClientRead'
    AND state_change < now() - interval '4 s'
    AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = 1096045902 AND granted);
END $$)sql";

}  // namespace

postgres::Statement Take(Lock lock) {
  // The number spells "ATUN", as in the SQLite file. The statement returns no row.
  return {"SELECT WHERE pg_advisory_xact_lock(1096045902, $1::int) IS NULL",
          {static_cast<int64_t>(lock)}};
}

absl::StatusOr<std::string> Enter(postgres::Connection& connection, const std::string& known_log,
                                  int64_t cursor) {
  ASSIGN_OR_RETURN(const postgres::Rows meta,
                   connection.Query({{kEvictStalled},
                                     Take(Lock::kSchema),
                                     {kCreate},
                                     {"SELECT format FROM autotuned_meta"}}));
  if (meta.size() != 1)
    return absl::FailedPreconditionError("the cluster's table autotuned_meta must have one row");
  if (meta[0].Integer(0) > kClusterFormat) {
    return absl::FailedPreconditionError(absl::StrCat("the cluster's format ", meta[0].Integer(0),
                                                      " is newer than this daemon's ",
                                                      kClusterFormat, "; upgrade autotuned"));
  }
  if (meta[0].Integer(0) < kClusterFormat)
    RETURN_IF_ERROR(
        connection.Run({Take(Lock::kSchema), {kToFormat2}}, absl::Minutes(10)).status());
  RETURN_IF_ERROR(connection
                      .Run({Take(Lock::kSchema),
                            {kAddUses},
                            {"LISTEN autotuned_records"},
                            {"LISTEN autotuned_jobs"},
                            {"LISTEN autotuned_outcomes"},
                            {"LISTEN autotuned_devices"}})
                      .status());
  return CurrentLog(connection, known_log, cursor);
}

absl::StatusOr<std::string> CurrentLog(postgres::Connection& connection,
                                       const std::string& known_log, int64_t cursor) {
  ASSIGN_OR_RETURN(
      const postgres::Rows log,
      connection.Query(
          {{"UPDATE autotuned_meta SET generation = gen_random_uuid(),"
            " quiet_since = (SELECT max(seen_at) FROM autotuned_stores),"
            " generation_since = now(), server = " AUTOTUNE_SERVER_SQL
            " WHERE server IS DISTINCT FROM " AUTOTUNE_SERVER_SQL " OR (" AUTOTUNE_LOG_SQL
            " = $1 AND $2 > (SELECT coalesce(max(seq), 0) FROM autotuned_records))",
            {known_log, cursor}},
           {"SELECT " AUTOTUNE_LOG_SQL ", format FROM autotuned_meta"}}));
  if (log.size() != 1 || log[0].Integer(1) != kClusterFormat)
    return absl::UnavailableError("the cluster's table autotuned_meta has changed");
  return log[0].Bytes(0);
}

absl::Status CheckIn(postgres::Connection& connection, const std::string& store,
                     const std::string& log, bool caught_up) {
  return connection
      .Run({{"INSERT INTO autotuned_stores AS old VALUES ($1, $2, now()) ON CONFLICT (id) DO UPDATE"
             " SET seen_at = now(), log = CASE WHEN $3 = 1 THEN $2 ELSE old.log END",
             {store, log, int64_t{caught_up}}},
            {"DELETE FROM autotuned_stores WHERE id IN (SELECT id FROM autotuned_stores"
             " WHERE seen_at < now() - interval '30 days' FOR UPDATE SKIP LOCKED)"}})
      .status();
}

absl::StatusOr<bool> IsSettled(postgres::Connection& connection) {
  ASSIGN_OR_RETURN(
      const postgres::Rows rows,
      connection.Query({{"SELECT 1::bigint FROM (SELECT *, " AUTOTUNE_LOG_SQL
                         " AS current FROM autotuned_meta) AS meta"
                         " WHERE server = " AUTOTUNE_SERVER_SQL
                         " AND (generation_since < now() - interval '10 min' OR"
                         " NOT EXISTS (SELECT FROM autotuned_stores WHERE log != current"
                         " AND seen_at > quiet_since - interval '10 min'))"}}));
  return !rows.empty();
}

}  // namespace autotune::cluster
