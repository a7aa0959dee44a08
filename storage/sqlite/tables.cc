#include "storage/sqlite/tables.h"

#include <algorithm>

#include "autotune/answer/choose.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"
#include "storage/sqlite/database.h"

namespace autotune::tables {
namespace {

using sqlite::Blob;
using sqlite::Connection;
using sqlite::Row;

// Returns the number of the key's answer, or 0 if there is none.
absl::StatusOr<int64_t> AnswerOf(Connection& connection, const ResultKey& key) {
  return connection.Integer(
      "SELECT id FROM answers WHERE model = ? AND library = ? AND version = ? AND problem = ? AND "
      "cache_state = ?",
      {key.model, key.library, key.version, key.problem, int64_t{key.cache_state}});
}

absl::StatusOr<int64_t> PrunedThrough(Connection& connection, const ResultKey& key) {
  return connection.Integer("SELECT rank FROM notes WHERE subject = ?", {PruneSubject(key)});
}

absl::Status Point(Connection& connection, int64_t answer, int64_t row,
                   const v1::TuningResult& result) {
  const Choice choice =
      Choose(result, [](const v1::Candidate& candidate) { return Admits({}, candidate); });
  const double time_us = choice.winner != nullptr ? choice.winner->time_us() : 0;
  const v1::Problem& problem = result.problem();
  // Another daemon of the cluster may have operations that this one lacks.
  const Operation* operation = OperationOf(problem);
  return connection.Run(
      "UPDATE answers SET current = ?, name = ?, operation = ?, type = ?, time_us = nullif(?, 0), "
      "speedup = nullif(?, 0),"
      " tuned_at = ? WHERE id = ?",
      {row, problem.name(), operation != nullptr ? operation->Variety(problem) : "",
       int64_t{operation != nullptr ? operation->InputType(problem) : v1::DATA_TYPE_UNSPECIFIED},
       time_us,
       choice.library_default != nullptr ? choice.library_default->time_us() / time_us : 0.0,
       result.tuned_at_unix_s(), answer});
}

// A RETURNING clause would save this query, but takes longer, since it makes a temporary table.
absl::StatusOr<int64_t> AnswersOfDevice(Connection& connection, const ResultKey& key) {
  return connection.Integer(
      "SELECT answers FROM devices WHERE model = ? AND library = ? AND version = ?",
      {key.model, key.library, key.version});
}

absl::Status DropAnswer(Connection& connection, int64_t answer, const ResultKey& key,
                        Changes& changes) {
  RETURN_IF_ERROR(connection.Run("DELETE FROM results WHERE answer = ?", {answer}));
  RETURN_IF_ERROR(connection.Run("DELETE FROM uses WHERE answer = ?", {answer}));
  RETURN_IF_ERROR(connection.Run("DELETE FROM answers WHERE id = ?", {answer}));
  RETURN_IF_ERROR(connection.Run(
      "UPDATE devices SET answers = answers - 1 WHERE model = ? AND library = ? AND version = ?",
      {key.model, key.library, key.version}));
  ASSIGN_OR_RETURN(const int64_t left, AnswersOfDevice(connection, key));
  changes.devices |= left == 0;
  return absl::OkStatus();
}

// Points the answer at its highest revision, the cluster's before a local one.
absl::Status Refresh(Connection& connection, int64_t answer, const ResultKey& key,
                     Changes& changes) {
  int64_t current = 0;
  v1::TuningResult result;
  RETURN_IF_ERROR(
      connection.Run("SELECT row, result FROM results WHERE answer = ? AND standing != 2 ORDER BY "
                     "revision DESC, standing = 1 DESC, standing DESC, row DESC LIMIT 1",
                     {answer}, [&](const Row& row) {
                       current = row.Integer(0);
                       return MergeStored(row.Bytes(1), result);
                     }));
  changes.keys.push_back(key);
  return current == 0 ? DropAnswer(connection, answer, key, changes)
                      : Point(connection, answer, current, result);
}

absl::StatusOr<int64_t> NewAnswer(Connection& connection, const ResultKey& key,
                                  const v1::TuningResult& result, Changes& changes) {
  const v1::Device device = WithOnly(result.device(), result.library());
  RETURN_IF_ERROR(connection.Run(
      "INSERT INTO devices VALUES (?, ?, ?, ?, 1) ON CONFLICT DO UPDATE SET answers = answers + 1",
      {key.model, key.library, key.version, Blob{device.SerializeAsString()}}));
  ASSIGN_OR_RETURN(const int64_t count, AnswersOfDevice(connection, key));
  changes.devices |= count == 1;
  RETURN_IF_ERROR(connection.Run(
      "INSERT INTO answers (model, library, version, problem, cache_state) VALUES (?, ?, ?, ?, ?)",
      {key.model, key.library, key.version, key.problem, int64_t{key.cache_state}}));
  return connection.Integer("SELECT last_insert_rowid()");
}

absl::Status ForgetLoss(Connection& connection, const std::string& subject) {
  return connection.Run("DELETE FROM losses WHERE subject = ?", {subject});
}

// Seals the record, and leaves it as it was otherwise.
absl::Status PutResult(Connection& connection, const ResultKey& key, v1::Record& record,
                       Standing standing, Changes& changes) {
  ASSIGN_OR_RETURN(int64_t answer, AnswerOf(connection, key));
  const bool is_first = answer == 0;
  if (is_first) {
    ASSIGN_OR_RETURN(answer, NewAnswer(connection, key, record.result(), changes));
    RETURN_IF_ERROR(ForgetLoss(connection, ResultSubject(key)));
  }
  v1::TuningResult& result = *record.mutable_result();
  const int64_t revision = result.revision();
  const bool provisional = result.provisional();
  v1::TuningResult failures;
  failures.mutable_failures()->Swap(result.mutable_failures());
  result.clear_revision();
  result.clear_provisional();
  const std::string result_bytes = CanonicalBytes(result);
  const std::string failure_bytes = CanonicalBytes(failures);
  record.set_checksum(EncodedResult(result_bytes, revision, failure_bytes).Checksum());
  failures.mutable_failures()->Swap(result.mutable_failures());
  result.set_revision(revision);
  result.set_provisional(provisional);
  // A known result keeps its row, since the order of rows is that in which they are offered.
  RETURN_IF_ERROR(connection.Run(
      "INSERT OR REPLACE INTO results VALUES ((SELECT row FROM results INDEXED BY results_by_answer"
      " WHERE answer = ?1 AND id = ?2), ?1, ?2, ?3, ?4, ?5, ?6, ?7)",
      {answer, result.id(), revision, int64_t{standing}, record.checksum(), Blob{result_bytes},
       Blob{failure_bytes}}));
  if (!is_first || standing == kLost) return Refresh(connection, answer, key, changes);
  ASSIGN_OR_RETURN(const int64_t row, connection.Integer("SELECT last_insert_rowid()"));
  changes.keys.push_back(key);
  return Point(connection, answer, row, result);
}

// Removes the results that the cluster has never had, if they were tuned before the pruning. Their
// revisions say nothing about that, unless the pruned result is one of this store's.
absl::Status PruneLocal(Connection& connection, int64_t answer, const v1::Pruned& pruned,
                        Changes& changes) {
  ASSIGN_OR_RETURN(const int64_t known,
                   connection.Integer("SELECT 1 FROM results WHERE answer = ? AND id = ?",
                                      {answer, pruned.id()}));
  const bool same_history = known != 0 || pruned.at_unix_s() == 0;
  std::vector<int64_t> older;
  bool any_newer = false;
  RETURN_IF_ERROR(
      connection.Run("SELECT row, revision, result FROM results WHERE answer = ? AND standing = 0",
                     {answer}, [&](const Row& row) -> absl::Status {
                       const bool covered = same_history && row.Integer(1) <= pruned.through();
                       v1::TuningResult result;
                       if (!covered) RETURN_IF_ERROR(MergeStored(row.Bytes(2), result));
                       if (covered || result.tuned_at_unix_s() < pruned.at_unix_s()) {
                         older.push_back(row.Integer(0));
                       } else {
                         any_newer = true;
                       }
                       return absl::OkStatus();
                     }));
  if (!same_history && (any_newer || !older.empty()))
    ++(any_newer ? changes.tuned_since_pruning : changes.tuned_before_pruning);
  for (const int64_t row : older)
    RETURN_IF_ERROR(connection.Run("DELETE FROM results WHERE row = ?", {row}));
  return absl::OkStatus();
}

// What the store has taken in by itself since it first saw a pruning stays when it sees it `again`.
absl::Status Prune(Connection& connection, const v1::Pruned& pruned, bool again, Changes& changes) {
  if (pruned.kind() == v1::Pruned::MODELS) {
    return connection.Run("DELETE FROM notes WHERE subject GLOB 'model|*' AND rank <= ?",
                          {pruned.through()});
  }
  if (pruned.kind() == v1::Pruned::BUILDS) {
    changes.replies = true;
    return connection.Run("DELETE FROM build_replies WHERE replied_at <= ?", {pruned.through()});
  }
  if (pruned.kind() == v1::Pruned::REPORTS) {
    return connection.Run("DELETE FROM notes WHERE subject GLOB 'report|*' AND made_at <= ?",
                          {pruned.through()});
  }
  const ResultKey key = KeyOf(pruned);
  ASSIGN_OR_RETURN(const int64_t answer, AnswerOf(connection, key));
  if (answer == 0) return absl::OkStatus();
  if (!again) RETURN_IF_ERROR(PruneLocal(connection, answer, pruned, changes));
  RETURN_IF_ERROR(
      connection.Run("DELETE FROM results WHERE answer = ? AND revision <= ? AND standing != 0",
                     {answer, pruned.through()}));
  return Refresh(connection, answer, key, changes);
}

absl::StatusOr<std::optional<v1::Record>> NoteOn(Connection& connection, const v1::Record& record) {
  std::optional<v1::Record> note;
  RETURN_IF_ERROR(connection.Run("SELECT record FROM notes WHERE subject = ?", {SubjectOf(record)},
                                 [&](const Row& row) -> absl::Status {
                                   ASSIGN_OR_RETURN(note, NoteOf(row.Bytes(0)));
                                   return absl::OkStatus();
                                 }));
  return note;
}

absl::Status InsertNote(Connection& connection, v1::Record record, Standing standing) {
  Seal(record);
  const std::string subject = SubjectOf(record);
  const std::string bytes = record.SerializeAsString();
  RETURN_IF_ERROR(connection.Run("INSERT OR REPLACE INTO notes VALUES (?, ?, ?, ?, ?)",
                                 {subject, RankOf(record), record.foreign().reported_at_unix_s(),
                                  int64_t{standing}, Blob{bytes}}));
  // Nothing can measure a rule again, and without a denial a bad algorithm would be served.
  if (record.has_rule()) {
    RETURN_IF_ERROR(
        connection.Run("INSERT OR REPLACE INTO spare_rules VALUES (?, ?)", {subject, Blob{bytes}}));
  }
  return ForgetLoss(connection, subject);
}

absl::Status PutNote(Connection& connection, const v1::Record& record, Standing standing,
                     bool again, Changes& changes) {
  RETURN_IF_ERROR(InsertNote(connection, record, standing));
  if (record.has_rule()) changes.new_rules.push_back(record.rule());
  return record.has_pruned() ? Prune(connection, record.pruned(), again, changes)
                             : absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::TuningResult> ResultAt(const Row& row, int first, bool clustered,
                                          bool without_failures) {
  v1::Record record;
  v1::TuningResult& result = *record.mutable_result();
  RETURN_IF_ERROR(MergeStored(row.Bytes(first), result));
  RETURN_IF_ERROR(MergeStored(row.Bytes(first + 1), result));
  result.set_revision(row.Integer(first + 2));
  record.set_checksum(std::string(row.Bytes(first + 4)));
  // Earlier releases stored the keys of a map in any order, which only the parsed result mends.
  const std::string found =
      EncodedResult(row.Bytes(first), result.revision(), row.Bytes(first + 1)).Checksum();
  if (found !=
          record.checksum().substr(0, without_failures ? kChecksumPartChars : std::string::npos) &&
      !IsIntact(record, without_failures))
    return absl::DataLossError("a stored result is damaged: it does not match its checksum");
  const int64_t standing = row.Integer(first + 3);
  result.set_provisional(clustered && standing != kShared && standing != kDoubted);
  return std::move(result);
}

absl::StatusOr<std::string> EncodedRecordAt(const Row& row, int first) {
  const EncodedResult encoded(row.Bytes(first), row.Integer(first + 2), row.Bytes(first + 1));
  const absl::string_view checksum = row.Bytes(first + 4);
  if (encoded.Checksum() != checksum)
    RETURN_IF_ERROR(ResultAt(row, first, /*clustered=*/false).status());
  return encoded.AsRecord(checksum);
}

absl::StatusOr<v1::Record> NoteOf(absl::string_view bytes) {
  v1::Record record;
  RETURN_IF_ERROR(MergeStored(bytes, record));
  if (IsIntact(record)) return record;
  return absl::DataLossError("a stored record is damaged: it does not match its checksum");
}

absl::StatusOr<std::optional<Current>> CurrentOf(Connection& connection, const ResultKey& key,
                                                 bool clustered) {
  std::optional<Current> current;
  RETURN_IF_ERROR(connection.Run(
      "SELECT a.id, result, '', revision, standing, checksum"
      " FROM answers a LEFT JOIN results ON row = current"
      " WHERE model = ? AND library = ? AND version = ? AND problem = ? AND cache_state = ?",
      {key.model, key.library, key.version, key.problem, int64_t{key.cache_state}},
      [&](const Row& row) -> absl::Status {
        current.emplace().answer = row.Integer(0);
        ASSIGN_OR_RETURN(current->result, ResultAt(row, 1, clustered, /*without_failures=*/true));
        return current->result.problem().key() == key.problem
                   ? absl::OkStatus()
                   : absl::DataLossError("a stored result is filed under another key");
      }));
  return current;
}

absl::Status ForEachNote(Connection& connection, const std::string& prefix,
                         const std::function<absl::Status(v1::Record)>& take,
                         const std::string& after) {
  return connection.Run(
      "SELECT record FROM notes WHERE subject >= max(?1, ?2) AND subject != ?2 AND subject < ?1 || "
      "char(1114111) ORDER BY "
      "subject",
      {prefix, after}, [&](const Row& row) -> absl::Status {
        ASSIGN_OR_RETURN(v1::Record record, NoteOf(row.Bytes(0)));
        return take(std::move(record));
      });
}

absl::Status Add(Connection& connection, v1::Record& record, bool clustered, Changes& changes) {
  if (!record.has_result()) {
    ASSIGN_OR_RETURN(std::optional<v1::Record> note, NoteOn(connection, record));
    if (!note || Succeed(&*note, record))
      return PutNote(connection, record, kLocal, /*again=*/false, changes);
    record = *std::move(note);
    return absl::OkStatus();
  }
  const ResultKey key = ResultKey::Of(record.result());
  ASSIGN_OR_RETURN(std::optional<Current> current, CurrentOf(connection, key, clustered));
  ASSIGN_OR_RETURN(const int64_t pruned, PrunedThrough(connection, key));
  v1::Record incumbent;
  if (current) *incumbent.mutable_result() = std::move(current->result);
  std::optional<v1::Record> successor =
      Succeed(current ? &incumbent : nullptr, std::move(record), pruned);
  record = std::move(successor ? *successor : incumbent);
  if (!successor) return absl::OkStatus();
  record.mutable_result()->set_provisional(clustered);
  return PutResult(connection, key, record, kLocal, changes);
}

absl::Status Adopt(Connection& connection, const v1::Record& record, Changes& changes) {
  if (!record.has_result()) {
    // A local note that would succeed the cluster's has yet to be offered.
    ASSIGN_OR_RETURN(const std::optional<v1::Record> note, NoteOn(connection, record));
    if (note && Succeed(&record, *note)) return absl::OkStatus();
    const bool again =
        note && RankOf(*note) == RankOf(record) && note->pruned().id() == record.pruned().id();
    return PutNote(connection, record, kShared, again, changes);
  }
  const ResultKey key = ResultKey::Of(record.result());
  ASSIGN_OR_RETURN(const int64_t pruned, PrunedThrough(connection, key));
  if (record.result().revision() <= pruned) return absl::OkStatus();
  v1::Record copy = record;
  return PutResult(connection, key, copy, kShared, changes);
}

absl::Status Concede(Connection& connection, const v1::TuningResult& offered, Changes& changes) {
  const ResultKey key = ResultKey::Of(offered);
  ASSIGN_OR_RETURN(const int64_t answer, AnswerOf(connection, key));
  ASSIGN_OR_RETURN(const int64_t lost,
                   connection.Integer("UPDATE results SET standing = 2 WHERE answer = ? AND id = ? "
                                      "AND standing IN (0, 3) RETURNING 1",
                                      {answer, offered.id()}));
  return lost == 0 ? absl::OkStatus() : Refresh(connection, answer, key, changes);
}

absl::Status Refile(Connection& connection, v1::Record record, Standing standing) {
  Changes unheeded;
  return record.has_result()
             ? PutResult(connection, ResultKey::Of(record.result()), record, standing, unheeded)
             : InsertNote(connection, std::move(record), standing);
}

absl::Status Lose(Connection& connection, const ResultKey& key) {
  ASSIGN_OR_RETURN(const int64_t answer, AnswerOf(connection, key));
  if (Changes unheeded; answer != 0) RETURN_IF_ERROR(DropAnswer(connection, answer, key, unheeded));
  return connection.Run("INSERT OR IGNORE INTO losses VALUES (?)", {ResultSubject(key)});
}

}  // namespace autotune::tables
