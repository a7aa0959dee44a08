#include "storage/postgres/cluster_jobs.h"

#include "autotune/base/status.h"
#include "storage/postgres/cluster_schema.h"
#include "storage/postgres/skipped_rows.h"

namespace autotune::cluster {
namespace {

std::string LaneOf(const v1::Device& device, const v1::Library& library) {
  return absl::StrCat(ModelOf(device), "|", library.name(), "|", library.version());
}

std::string JobRow(int64_t id) { return absl::StrCat("autotuned_jobs id=", id); }

// Reads a job from the columns id and job.
std::optional<v1::Job> JobIn(const postgres::Row& row) {
  v1::Job job;
  if (!ReadOrSkip(JobRow(row.Integer(0)), row.Bytes(1), job)) return std::nullopt;
  if (job.device().libraries_size() == 1) return job;
  SkipRow(JobRow(row.Integer(0)), "it does not name one library");
  return std::nullopt;
}

absl::StatusOr<QueuePosition> HeadOfQueue(postgres::Connection& connection) {
  ASSIGN_OR_RETURN(const postgres::Rows rows,
                   connection.Query({{"SELECT turn FROM autotuned_jobs WHERE holder IS NULL AND "
                                      "NOT background ORDER BY turn LIMIT 1"}}));
  return rows.empty() ? QueuePosition() : QueuePosition{false, rows[0].Integer(0)};
}

postgres::Statement Upsert(const std::string& daemon, const Demand& demand, QueuePosition place) {
  const v1::Job& job = *demand.job;
  return {R"sql(
    INSERT INTO autotuned_jobs AS old (subject, lane, job, fullness, lasting, background, turn, watchers)
    VALUES ($1, $2, $3, $4, $5 = 1, $8 = 1, $6, ARRAY[$7])
    ON CONFLICT (subject) WHERE outcome IS NULL DO UPDATE SET
      job = CASE WHEN old.holder IS NULL AND $4 > old.fullness THEN $3 ELSE old.job END,
      fullness = CASE WHEN old.holder IS NULL THEN greatest($4, old.fullness) ELSE old.fullness END,
      lasting = old.lasting OR excluded.lasting,
      (background, turn) = (
        SELECT * FROM (VALUES (old.background, old.turn), (excluded.background, excluded.turn)) AS places
        ORDER BY 1, 2 LIMIT 1),
      watchers = array_remove(old.watchers, $7) || $7
    RETURNING id)sql",
          {demand.key.ToString(), LaneOf(job.device(), job.device().libraries(0)),
           job.SerializeAsString(), Fullness(job), int64_t{demand.lasting}, place.turn, daemon,
           int64_t{place.background}}};
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> Publish(postgres::Connection& connection,
                                             const std::string& daemon,
                                             const std::vector<Demand>& demands) {
  ASSIGN_OR_RETURN(const QueuePosition head, HeadOfQueue(connection));
  std::vector<postgres::Statement> statements = {Take(Lock::kJobs), {"NOTIFY autotuned_jobs"}};
  for (const Demand& demand : demands) {
    if (demand.job) {
      statements.push_back(Upsert(daemon, demand, QueuePositionFor(demand.position, head)));
      continue;
    }
    const std::string subject = demand.key.ToString();
    statements.push_back(
        {"UPDATE autotuned_jobs SET watchers = array_remove(watchers, $2),"
         " background = background OR watchers <@ ARRAY[$2] WHERE subject = $1 AND outcome IS NULL",
         {subject, daemon}});
    statements.push_back(
        {"DELETE FROM autotuned_jobs WHERE subject = $1 AND outcome IS NULL AND watchers = '{}' "
         "AND NOT lasting"
         " AND holder IS NULL",
         {subject}});
  }
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query(statements));
  std::vector<int64_t> ids;
  ids.reserve(rows.size());
  for (const postgres::Row& row : rows) ids.push_back(row.Integer(0));
  return ids;
}

absl::StatusOr<std::optional<Claimed>> Claim(postgres::Connection& connection,
                                             const std::string& holder,
                                             const std::vector<v1::Device>& devices, Takes takes,
                                             absl::Duration lease) {
  std::string lanes;
  for (const v1::Device& device : devices) {
    for (const v1::Library& library : device.libraries())
      absl::StrAppend(&lanes, LaneOf(device, library), "\n");
  }
  ASSIGN_OR_RETURN(const postgres::Rows rows,
                   connection.Query({{R"sql(
    UPDATE autotuned_jobs SET holder = $1, lease_until = now() + $3 * interval '1 ms', attempts = attempts + 1, progress = NULL
    WHERE id = (
      SELECT head.id FROM string_to_table(convert_from($2, 'UTF8'), E'\n') AS mine, LATERAL (
        SELECT id, background, turn FROM autotuned_jobs
        WHERE lane = convert_to(mine, 'UTF8') AND outcome IS NULL AND lease_until < now()
          AND background <= ($4 = 1)
        ORDER BY background, turn, id LIMIT 1 FOR UPDATE SKIP LOCKED) AS head
      ORDER BY head.background, head.turn, head.id LIMIT 1)
    RETURNING id, job, attempts)sql",
                                      {holder, lanes, absl::ToInt64Milliseconds(lease),
                                       int64_t{takes == Takes::kAll}}}}));
  if (rows.empty()) return std::nullopt;
  if (std::optional<v1::Job> job = JobIn(rows[0]))
    return Claimed{rows[0].Integer(0), *std::move(job), rows[0].Integer(2)};
  wire::JobOutcome outcome;
  outcome.set_error_code(static_cast<int>(absl::StatusCode::kAborted));
  outcome.set_error("its job was damaged; ask again");
  RETURN_IF_ERROR(Finish(connection, rows[0].Integer(0), holder, outcome));
  return std::nullopt;
}

absl::StatusOr<Renewal> Renew(postgres::Connection& connection, int64_t id,
                              const std::string& holder, const v1::Progress& progress,
                              absl::Duration lease) {
  ASSIGN_OR_RETURN(
      const postgres::Rows cancelled,
      connection.Query(
          {{"UPDATE autotuned_jobs SET lease_until = now() + $3 * interval '1 ms', progress = $4"
            " WHERE id = $1 AND holder = $2 AND outcome IS NULL",
            {id, holder, absl::ToInt64Milliseconds(lease), progress.SerializeAsString()}},
           {"SELECT id FROM autotuned_jobs WHERE id = $1 AND holder = ''", {id}}}));
  return cancelled.empty() ? Renewal::kGoOn : Renewal::kCancelled;
}

absl::Status Release(postgres::Connection& connection, int64_t id, const std::string& holder,
                     absl::Duration pause) {
  return connection
      .Run({{"UPDATE autotuned_jobs SET holder = NULL, lease_until = now() + $3 * interval '1 ms', "
             "attempts = "
             "attempts - 1"
             " WHERE id = $1 AND holder = $2 AND outcome IS NULL",
             {id, holder, absl::ToInt64Milliseconds(pause)}},
            {"NOTIFY autotuned_jobs"}})
      .status();
}

absl::Status Finish(postgres::Connection& connection, int64_t id, const std::string& holder,
                    const wire::JobOutcome& outcome) {
  return connection
      .Run({{"UPDATE autotuned_jobs SET outcome = $3, lease_until = now() WHERE id = $1 AND holder "
             "= $2 AND outcome IS NULL",
             {id, holder, outcome.SerializeAsString()}},
            {"DELETE FROM autotuned_jobs WHERE id = $1 AND outcome IS NOT NULL AND watchers = '{}'",
             {id}},
            {"NOTIFY autotuned_outcomes"}})
      .status();
}

absl::StatusOr<std::vector<Watched>> Watch(postgres::Connection& connection,
                                           const std::string& daemon) {
  ASSIGN_OR_RETURN(
      const postgres::Rows rows,
      connection.Query(
          {{"SELECT id, job, progress, outcome, (outcome IS NOT NULL)::int::bigint FROM "
            "autotuned_jobs"
            " WHERE holder IS NOT NULL AND $1 = ANY (watchers) ORDER BY outcome IS NULL LIMIT 2000",
            {daemon}}}));
  std::vector<Watched> all;
  for (const postgres::Row& row : rows) {
    Watched& watched = all.emplace_back(Watched{row.Integer(0), JobIn(row)});
    if (!ReadOrSkip(JobRow(watched.id), row.Bytes(2), watched.progress)) watched.progress.Clear();
    if (row.Integer(4) != 0 &&
        !ReadOrSkip(JobRow(watched.id), row.Bytes(3), watched.outcome.emplace()))
      watched.job.reset();
  }
  return all;
}

absl::Status Acknowledge(postgres::Connection& connection, const std::string& daemon,
                         const std::vector<int64_t>& ids) {
  std::vector<postgres::Statement> statements = {Take(Lock::kJobs)};
  for (const int64_t id : ids) {
    statements.push_back(
        {"UPDATE autotuned_jobs SET watchers = array_remove(watchers, $2) WHERE id = $1",
         {id, daemon}});
    statements.push_back(
        {"DELETE FROM autotuned_jobs WHERE id = $1 AND watchers = '{}' AND (holder != '' OR "
         "attempts = 0)",
         {id}});
  }
  return connection.Run(statements).status();
}

absl::StatusOr<v1::ListJobsResponse> ListJobs(postgres::Connection& connection, int limit) {
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query({{R"sql(
    SELECT id, job, background::int::bigint, CASE WHEN lease_until > now() THEN holder END, progress,
           extract(epoch FROM queued_at)::bigint, (SELECT count(*) FROM autotuned_jobs WHERE outcome IS NULL)
    FROM autotuned_jobs WHERE outcome IS NULL ORDER BY lease_until < now(), background, turn, id LIMIT $1)sql",
                                                                 {int64_t{limit}}}}));
  v1::ListJobsResponse response;
  for (const postgres::Row& row : rows) {
    std::optional<v1::Job> job = JobIn(row);
    if (!job) continue;
    v1::JobStatus& status = *response.add_jobs();
    status.set_id(row.Integer(0));
    *status.mutable_job() = *std::move(job);
    status.set_background(row.Integer(2) != 0);
    status.set_runner(row.Bytes(3));
    if (!status.runner().empty() &&
        !ReadOrSkip(JobRow(status.id()), row.Bytes(4), *status.mutable_progress())) {
      status.clear_progress();
    }
    status.set_queued_at_unix_s(row.Integer(5));
    response.set_total(row.Integer(6));
  }
  return response;
}

absl::StatusOr<QueueLengths> CountJobs(postgres::Connection& connection) {
  ASSIGN_OR_RETURN(
      const postgres::Rows rows,
      connection.Query(
          {{"SELECT count(*) FILTER (WHERE NOT background), count(*) FILTER (WHERE background)"
            " FROM autotuned_jobs WHERE outcome IS NULL"}}));
  return QueueLengths{rows.at(0).Integer(0), rows.at(0).Integer(1)};
}

absl::StatusOr<std::map<ResultKey, int64_t>> CountJobsByDevice(postgres::Connection& connection) {
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query({{R"sql(
    SELECT one, (SELECT job FROM autotuned_jobs WHERE id = one), jobs FROM
      (SELECT min(id) AS one, count(*) AS jobs FROM autotuned_jobs WHERE outcome IS NULL GROUP BY lane) AS lanes)sql"}}));
  std::map<ResultKey, int64_t> counts;
  for (const postgres::Row& row : rows) {
    const std::optional<v1::Job> job = JobIn(row);
    if (!job) continue;
    const ResultKey key = KeyOf(*job);
    counts[{"", key.model, key.library, key.version}] = row.Integer(2);
  }
  return counts;
}

absl::StatusOr<int64_t> CancelJobs(postgres::Connection& connection,
                                   const v1::CancelRequest& request) {
  wire::JobOutcome outcome;
  outcome.set_error_code(JobCancelled().raw_code());
  outcome.set_error(std::string(JobCancelled().message()));
  std::vector<postgres::Statement> statements = {Take(Lock::kJobs), {"NOTIFY autotuned_outcomes"}};
  for (const int64_t id : request.ids()) {
    statements.push_back(
        {"UPDATE autotuned_jobs SET outcome = $1, holder = '', lease_until = now() WHERE outcome "
         "IS NULL AND id = $2"
         " RETURNING id",
         {outcome.SerializeAsString(), id}});
  }
  if (request.background()) {
    statements.push_back(
        {"UPDATE autotuned_jobs SET outcome = $1, holder = '', lease_until = now() WHERE outcome "
         "IS NULL AND background"
         " RETURNING id",
         {outcome.SerializeAsString()}});
  }
  ASSIGN_OR_RETURN(const std::vector<postgres::Rows> all,
                   connection.Run(statements, absl::Minutes(1)));
  int64_t count = 0;
  for (const postgres::Rows& rows : all) count += std::ssize(rows);
  return count;
}

}  // namespace autotune::cluster
