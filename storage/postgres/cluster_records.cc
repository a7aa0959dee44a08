#include "storage/postgres/cluster_records.h"

#include <algorithm>
#include <map>
#include <utility>

#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/unknown_fields.h"
#include "autotune/records/records.h"
#include "storage/migrations.h"
#include "storage/postgres/cluster_schema.h"
#include "storage/postgres/skipped_rows.h"

namespace autotune::cluster {
namespace {

// Selects the columns that CheckRow reads.
#define AUTOTUNE_ROW_SQL               \
  "SELECT seq, subject, rank, record," \
  " (digest != sha256(int8send(rank) || record))::int::bigint FROM autotuned_records"

struct CheckedRow {
  int64_t seq;
  std::string subject;
  int64_t rank;
  // The record is empty if the row is skipped.
  std::optional<v1::Record> record;
  // True if a skipped row is as its writer made it, so a later release may be able to use it.
  bool newer = false;
};

absl::Status CheckContents(const CheckedRow& row, const v1::Record& record) {
  if (!record.has_pruned()) RETURN_IF_ERROR(Validate(record));
  if (!v1::Pruned::Kind_IsValid(record.pruned().kind())) return Invalid("its kind is not known");
  if (SubjectOf(record) != row.subject) return Invalid("it is filed under another subject");
  return RankOf(record) == row.rank ? absl::OkStatus() : Invalid("it is filed under another rank");
}

CheckedRow CheckRow(const postgres::Row& columns) {
  CheckedRow row{columns.Integer(0), columns.Bytes(1), columns.Integer(2)};
  const std::string name = absl::StrCat("autotuned_records seq=", row.seq);
  v1::Record record;
  if (!ReadOrSkip(name, columns.Bytes(3), record)) return row;
  const bool sealed = !record.checksum().empty();
  if (columns.Integer(4) != 0 || (sealed && !IsIntact(record))) {
    SkipRow(name, "it is damaged: it does not match its checksum");
    return row;
  }
  // Daemons of earlier releases may share the log, so their rows stay as they wrote them.
  UpgradeRecord(record);
  // Format 1 kept a result's revision in its rank alone.
  if (!sealed && record.has_result()) record.mutable_result()->set_revision(row.rank);
  std::string checksum = std::exchange(*record.mutable_checksum(), "");
  const absl::Status sound = CheckContents(row, record);
  const bool unknown = (!sound.ok() || !sealed) && HasUnknownFields(record);
  if (sound.ok() && !unknown) {
    sealed ? record.set_checksum(std::move(checksum)) : Seal(record);
    row.record = std::move(record);
    return row;
  }
  row.newer = sealed && !absl::StartsWith(sound.message(), "it is filed");
  SkipRow(name, unknown ? "it is of a newer release; upgrade this daemon to use it"
                        : absl::StrCat("it is invalid: ", sound.message()));
  return row;
}

// Lists rows as damaged, so that the daemons that hold their records offer them again.
postgres::Statement NoteDamaged(std::vector<int64_t> seqs) {
  return {
      "INSERT INTO autotuned_damaged SELECT seq, subject, rank, id, record FROM autotuned_records"
      " WHERE seq = ANY ($1) ORDER BY seq ON CONFLICT DO NOTHING",
      {std::move(seqs)}};
}

absl::StatusOr<std::vector<CheckedRow>> LatestRows(postgres::Connection& connection,
                                                   std::vector<postgres::Statement> first,
                                                   const std::vector<std::string>& subjects) {
  first.push_back(
      {"SELECT latest.* FROM unnest($1) WITH ORDINALITY AS wanted (name, place), LATERAL "
       "(" AUTOTUNE_ROW_SQL
       " WHERE subject = name ORDER BY rank DESC LIMIT 1) AS latest ORDER BY place",
       {subjects}});
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query(first));
  std::vector<CheckedRow> judged;
  judged.reserve(rows.size());
  for (const postgres::Row& row : rows) judged.push_back(CheckRow(row));
  return judged;
}

postgres::Statement DeletePruned(const v1::Pruned& pruned) {
  if (pruned.kind() == v1::Pruned::BUILDS)
    return {"DELETE FROM autotuned_build_replies WHERE replied_at <= $1", {pruned.through()}};
  if (pruned.kind() == v1::Pruned::REPORTS)
    return {"DELETE FROM autotuned_records WHERE reported_at <= $1", {pruned.through()}};
  if (pruned.kind() == v1::Pruned::MODELS) {
    return {"DELETE FROM autotuned_records WHERE subject LIKE 'model|%' AND rank <= $1",
            {pruned.through()}};
  }
  return {"DELETE FROM autotuned_records WHERE subject = $1 AND rank <= $2",
          {ResultSubject(KeyOf(pruned)), pruned.through()}};
}

// Tracks the records that stand for some subjects, and the statements that make the log agree.
class Batch {
 public:
  explicit Batch(std::vector<CheckedRow> latest) {
    for (CheckedRow& row : latest) {
      if (row.record) {
        standing_[row.subject] = *std::move(row.record);
      } else {
        newer_ranks_[row.subject] = row.rank;
      }
    }
  }

  // Returns the record that stands.
  v1::Record Offer(const v1::Record& record, bool doubted) {
    if (record.has_pruned()) Prune(record.pruned());
    const std::string subject = SubjectOf(record);
    const v1::Record* incumbent = Find(subject);
    const v1::Record* pruning =
        record.has_result() ? Find(PruneSubject(ResultKey::Of(record.result()))) : nullptr;
    int64_t floor = pruning != nullptr ? RankOf(*pruning) : 0;
    if (doubted && pruning != nullptr && RankOf(record) <= floor) return *pruning;
    const auto newer = newer_ranks_.find(subject);
    const bool has_newer = newer != newer_ranks_.end();
    if (has_newer && (doubted || !record.has_result()) && RankOf(record) <= newer->second)
      return record;
    if (has_newer) floor = std::max(floor, newer->second);
    const bool outranks = doubted && record.has_result() && incumbent != nullptr &&
                          RankOf(record) > RankOf(*incumbent);
    std::optional<v1::Record> successor = Succeed(outranks ? nullptr : incumbent, record, floor);
    if (!successor) return *incumbent;
    if (successor->checksum().empty()) Seal(*successor);
    // Only results keep a history.
    if ((incumbent != nullptr || has_newer) && !record.has_result())
      Then({"DELETE FROM autotuned_records WHERE subject = $1", {subject}});
    new_.subjects.push_back(subject);
    new_.ranks.push_back(RankOf(*successor));
    new_.ids.push_back(record.result().id());
    new_.reported_at.push_back(record.has_foreign() ? record.foreign().reported_at_unix_s() : -1);
    new_.records.push_back(successor->SerializeAsString());
    return standing_[subject] = *std::move(successor);
  }

  std::vector<postgres::Statement> Commit() {
    Then({"NOTIFY autotuned_records"});
    Then({"COMMIT"});
    return std::move(statements_);
  }

 private:
  const v1::Record* Find(const std::string& subject) const {
    const auto found = standing_.find(subject);
    return found == standing_.end() ? nullptr : &found->second;
  }

  void Prune(const v1::Pruned& pruned) {
    Then(DeletePruned(pruned));
    if (pruned.kind() == v1::Pruned::REPORTS) {
      std::erase_if(standing_, [&](const auto& entry) {
        return entry.second.has_foreign() &&
               entry.second.foreign().reported_at_unix_s() <= pruned.through();
      });
    } else if (pruned.kind() == v1::Pruned::MODELS) {
      std::erase_if(standing_, [&](const auto& entry) {
        return entry.second.has_model() && RankOf(entry.second) <= pruned.through();
      });
    } else if (const auto result = standing_.find(ResultSubject(KeyOf(pruned)));
               result != standing_.end() && RankOf(result->second) <= pruned.through()) {
      standing_.erase(result);
    }
  }

  // Adds a statement. New rows before it go in as one statement, which is several times faster.
  void Then(postgres::Statement statement) {
    if (Columns rows = std::exchange(new_, {}); !rows.subjects.empty()) {
      statements_.push_back({R"sql(
        INSERT INTO autotuned_records (subject, rank, id, reported_at, record)
        SELECT subject, rank, id, nullif(reported_at, -1), record
        FROM unnest($1, $2, $3, $4, $5) WITH ORDINALITY AS fresh (subject, rank, id, reported_at, record, place)
        ORDER BY place)sql",
                             {std::move(rows.subjects), std::move(rows.ranks), std::move(rows.ids),
                              std::move(rows.reported_at), std::move(rows.records)}});
    }
    statements_.push_back(std::move(statement));
  }

  struct Columns {
    std::vector<std::string> subjects, ids, records;
    std::vector<int64_t> ranks, reported_at;
  };

  std::map<std::string, v1::Record> standing_;
  // Holds the ranks of the subjects whose latest row is of a newer release.
  std::map<std::string, int64_t> newer_ranks_;
  Columns new_;
  std::vector<postgres::Statement> statements_;
};

}  // namespace

absl::StatusOr<std::vector<v1::Record>> Offer(postgres::Connection& connection,
                                              absl::Span<const v1::Record> records, bool doubted) {
  std::vector<std::string> subjects;
  for (const v1::Record& record : records) {
    subjects.push_back(SubjectOf(record));
    if (record.has_result()) subjects.push_back(PruneSubject(ResultKey::Of(record.result())));
  }
  std::vector<CheckedRow> latest;
  for (std::vector<postgres::Statement> first = {{"BEGIN"}, Take(Lock::kRecords)};
       !first.empty();) {
    ASSIGN_OR_RETURN(latest, LatestRows(connection, std::exchange(first, {}), subjects));
    std::vector<int64_t> damaged;
    for (const CheckedRow& row : latest) {
      if (!row.record && !row.newer) damaged.push_back(row.seq);
    }
    if (!damaged.empty()) {
      first = {NoteDamaged(damaged),
               {"DELETE FROM autotuned_records WHERE seq = ANY ($1)", {damaged}}};
    }
  }
  Batch batch(std::move(latest));
  std::vector<v1::Record> standing;
  standing.reserve(records.size());
  for (const v1::Record& record : records) standing.push_back(batch.Offer(record, doubted));
  RETURN_IF_ERROR(connection.Run(batch.Commit()).status());
  return standing;
}

absl::StatusOr<std::vector<v1::Record>> Fetch(postgres::Connection& connection,
                                              const ResultKey& key) {
  ASSIGN_OR_RETURN(std::vector<CheckedRow> latest,
                   LatestRows(connection, {}, {PruneSubject(key), ResultSubject(key)}));
  std::vector<v1::Record> records;
  for (CheckedRow& row : latest) {
    if (row.record) records.push_back(*std::move(row.record));
  }
  return records;
}

absl::StatusOr<LogPage> ReadLog(postgres::Connection& connection, int64_t cursor, int limit) {
  ASSIGN_OR_RETURN(const postgres::Rows rows,
                   connection.Query({{AUTOTUNE_ROW_SQL " WHERE seq > $1 ORDER BY seq LIMIT $2",
                                      {cursor, int64_t{limit}}}}));
  LogPage page{.cursor = cursor, .has_more = std::ssize(rows) == limit};
  std::vector<int64_t> damaged;
  for (const postgres::Row& columns : rows) {
    CheckedRow row = CheckRow(columns);
    page.cursor = row.seq;
    if (row.record) {
      page.records.push_back(*std::move(row.record));
    } else if (!row.newer) {
      damaged.push_back(row.seq);
    } else if (page.first_newer == 0) {
      page.first_newer = row.seq;
    }
  }
  if (!damaged.empty()) RETURN_IF_ERROR(connection.Run({NoteDamaged(damaged)}).status());
  return page;
}

absl::StatusOr<std::vector<DamagedRow>> DamagedRows(postgres::Connection& connection) {
  ASSIGN_OR_RETURN(const postgres::Rows rows,
                   connection.Query({{"SELECT seq, r.subject, r.id FROM autotuned_damaged"
                                      " JOIN autotuned_records r USING (seq, rank)"
                                      " ORDER BY seq DESC LIMIT 1000"}}));
  std::vector<DamagedRow> damaged;
  damaged.reserve(rows.size());
  for (const postgres::Row& row : rows)
    damaged.push_back({row.Integer(0), row.Bytes(1), row.Bytes(2)});
  return damaged;
}

absl::StatusOr<int> Freeze(postgres::Connection& connection, std::vector<BuildReply>& replies) {
  std::vector<postgres::Statement> statements = {Take(Lock::kReplies)};
  for (const BuildReply& reply : replies) {
    statements.push_back(
        {"INSERT INTO autotuned_build_replies (subject, answer, digest)"
         " VALUES ($1, $2, sha256($1 || $2)) ON CONFLICT DO NOTHING",
         {reply.subject, reply.answer.SerializeAsString()}});
    statements.push_back(
        {"SELECT answer, (digest != sha256(subject || answer))::int::bigint"
         " FROM (VALUES (1)) AS one LEFT JOIN autotuned_build_replies ON subject = $1",
         {reply.subject}});
  }
  ASSIGN_OR_RETURN(const postgres::Rows rows, connection.Query(statements));
  int damaged = 0;
  for (size_t i = 0; i < replies.size(); ++i) {
    v1::Answer first;
    if (rows.at(i).Integer(1) != 0 || !first.ParseFromString(rows[i].Bytes(0))) {
      SkipRow("autotuned_build_replies subject=" + replies[i].subject, "it is damaged");
      ++damaged;
    } else if (!rows[i].Bytes(0).empty()) {
      // It is empty if a pruning came between the two statements.
      replies[i].answer = std::move(first);
    }
  }
  return damaged;
}

}  // namespace autotune::cluster
