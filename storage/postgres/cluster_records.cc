#include "storage/postgres/cluster_records.h"

#include "autotune/answer/records.h"
#include "autotune/base/status.h"
#include "storage/postgres/cluster_schema.h"

namespace autotune::cluster {
namespace {

postgres::Statement SelectLatest(const std::string& subject) {
  return {
      "SELECT rank, record FROM autotuned_records WHERE subject = $1 ORDER BY rank DESC LIMIT 1",
      {subject}};
}

// From the columns rank and record.
absl::StatusOr<std::vector<v1::Record>> RecordsOf(const postgres::Rows& rows) {
  std::vector<v1::Record> records;
  for (const postgres::Row& row : rows) {
    v1::Record& record = records.emplace_back();
    RETURN_IF_ERROR(MergeStored(row.Bytes(1), record));
    if (record.has_result()) record.mutable_result()->set_revision(row.Integer(0));
  }
  return records;
}

postgres::Statement InsertResult(const std::string& subject, const v1::Record& record) {
  const v1::TuningResult& result = record.result();
  return {R"sql(
    WITH latest AS (SELECT rank, id FROM autotuned_records WHERE subject = $1 ORDER BY rank DESC LIMIT 1)
    INSERT INTO autotuned_records (subject, rank, id, record)
    SELECT $1, greatest($5, 1, (SELECT rank + 1 FROM latest), (SELECT rank + 1 FROM autotuned_records WHERE subject = $2)), $3, $6
    WHERE coalesce((SELECT id = $4 FROM latest), true))sql",
          {subject, PruneSubject(ResultKey::Of(result)), result.id(), result.replaces(),
           result.revision(), record.SerializeAsString()}};
}

postgres::Statement DeletePruned(const v1::Pruned& pruned) {
  if (pruned.kind() == v1::Pruned::BUILDS)
    return {"DELETE FROM autotuned_build_replies WHERE replied_at <= $1", {pruned.through()}};
  if (pruned.kind() == v1::Pruned::REPORTS)
    return {"DELETE FROM autotuned_records WHERE reported_at <= $1", {pruned.through()}};
  return {"DELETE FROM autotuned_records WHERE subject = $1 AND rank <= $2",
          {ResultSubject(KeyOf(pruned)), pruned.through()}};
}

}  // namespace

absl::StatusOr<std::vector<v1::Record>> Offer(postgres::Connection& connection,
                                              absl::Span<const v1::Record> records) {
  std::vector<postgres::Statement> statements = {Take(Lock::kRecords),
                                                 {"NOTIFY autotuned_records"}};
  for (const v1::Record& record : records) {
    const std::string subject = SubjectOf(record);
    if (record.has_result()) {
      statements.push_back(InsertResult(subject, record));
    } else {
      if (record.has_pruned()) statements.push_back(DeletePruned(record.pruned()));
      statements.push_back({"DELETE FROM autotuned_records WHERE subject = $1 AND rank < $2",
                            {subject, RankOf(record)}});
      statements.push_back(
          {"INSERT INTO autotuned_records (subject, rank, reported_at, record) SELECT $1, $2, "
           "nullif($3, -1), $4"
           " WHERE NOT EXISTS (SELECT FROM autotuned_records WHERE subject = $1)",
           {subject, RankOf(record),
            record.has_report() ? record.report().reported_at_unix_s() : -1,
            record.SerializeAsString()}});
    }
    statements.push_back(SelectLatest(subject));
  }
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query(statements));
  return RecordsOf(rows);
}

absl::StatusOr<std::vector<v1::Record>> Fetch(postgres::Connection& connection,
                                              const ResultKey& key) {
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query({SelectLatest(PruneSubject(key)),
                                                                SelectLatest(ResultSubject(key))}));
  return RecordsOf(rows);
}

absl::StatusOr<std::vector<v1::Record>> ReadLog(postgres::Connection& connection, int64_t& cursor,
                                                int limit) {
  ASSIGN_OR_RETURN(
      const postgres::Rows rows,
      connection.Query(
          {{"SELECT rank, record, seq FROM autotuned_records WHERE seq > $1 ORDER BY seq LIMIT $2",
            {cursor, int64_t{limit}}}}));
  if (!rows.empty()) cursor = rows.back().Integer(2);
  return RecordsOf(rows);
}

absl::Status Freeze(postgres::Connection& connection, std::vector<BuildReply>& replies) {
  std::vector<postgres::Statement> statements = {Take(Lock::kReplies)};
  for (const BuildReply& reply : replies) {
    statements.push_back(
        {"INSERT INTO autotuned_build_replies VALUES ($1, $2) ON CONFLICT DO NOTHING",
         {reply.subject, reply.answer.SerializeAsString()}});
    statements.push_back({"SELECT (SELECT answer FROM autotuned_build_replies WHERE subject = $1)",
                          {reply.subject}});
  }
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query(statements));
  for (size_t i = 0; i < replies.size(); ++i) {
    // It is empty if a pruning came between the two statements.
    if (rows.at(i).Bytes(0).empty()) continue;
    replies[i].answer.Clear();
    RETURN_IF_ERROR(MergeStored(rows[i].Bytes(0), replies[i].answer));
  }
  return absl::OkStatus();
}

}  // namespace autotune::cluster
