#include "storage/sqlite/salvage.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_join.h"
#include "autotune/base/status.h"
#include "autotune/records/records.h"
#include "autotune/v1/admin.pb.h"
#include "storage/migrations.h"
#include "storage/sqlite/loose_rows.h"
#include "storage/sqlite/losses.h"
#include "storage/sqlite/replies.h"
#include "storage/sqlite/schema.h"
#include "storage/sqlite/tables.h"

namespace autotune {
namespace {

using sqlite::Blob;
using sqlite::Row;

constexpr int64_t kRowsPerReport = 20'000;

class Salvager {
 public:
  Salvager(sqlite::Connection& from, int64_t format, bool log_is_empty, sqlite::Connection& to)
      : from_(from),
        sealed_(format >= kFirstCheckedFormat),
        reads_pages_(sealed_ && log_is_empty),
        to_(to) {}

  absl::StatusOr<std::vector<std::string>> Run() {
    if (sealed_) {
      RETURN_IF_ERROR(CopyLosses());
      RETURN_IF_ERROR(CopyColumn("SELECT id FROM identity", "UPDATE identity SET id = ?"));
    }
    RETURN_IF_ERROR(CopyResults());
    RETURN_IF_ERROR(CopyUses());
    RETURN_IF_ERROR(CopyNotes());
    RETURN_IF_ERROR(CopyReplies());
    RETURN_IF_ERROR(CopyQueue());
    RETURN_IF_ERROR(CopyPosition());
    return std::move(lost_);
  }

 private:
  // A Take returns DATA_LOSS for a row that is not intact.
  using Take = sqlite::Connection::OnRow;

  // Reads as far as the damage lets it, and returns whether that was to the end.
  absl::StatusOr<bool> ScanToEnd(const std::string& sql, const Take& take,
                                 absl::Span<const sqlite::Value> values = {}) {
    const absl::Status status = from_.Run(sql.c_str(), values, [&](const Row& row) {
      const absl::Status taken = take(row);
      return absl::IsDataLoss(taken) ? absl::OkStatus() : taken;
    });
    if (status.ok() || absl::IsDataLoss(status)) return status.ok();
    return status;
  }
  absl::Status Scan(const std::string& sql, const Take& take,
                    absl::Span<const sqlite::Value> values = {}) {
    return ScanToEnd(sql, take, values).status();
  }

  // A table and its index lie in different pages, so the one tells what the other has lost. `index`
  // gives a rowid first. `missing` gets each of its rows that `take` has had no intact row for.
  absl::Status CopyTable(const std::string& columns, int count, const char* table, const Take& take,
                         const char* index, const Take& missing) {
    absl::flat_hash_set<int64_t> copied;
    int64_t after = 0;
    bool any_damaged = false;
    const auto copy = [&](const Row& row) {
      const int64_t rowid = row.Integer(count);
      const absl::Status taken = take(row);
      any_damaged |= !taken.ok();
      RETURN_IF_ERROR(taken);
      copied.insert(rowid);
      if (++rows_ % kRowsPerReport == 0) spdlog::info("copied {} records so far", rows_);
      after = std::max(after, rowid);
      return absl::OkStatus();
    };
    const std::string select = absl::StrCat("SELECT ", columns, ", rowid FROM ", table);
    // It steps over a bad page row by row, and in growing strides if there seems to be no end to
    // it.
    constexpr int kSingleSteps = 20'000;
    constexpr int64_t kLastRowid = int64_t{1} << 48;
    int breaks = 0;
    for (; after < kLastRowid; after += ++breaks < kSingleSteps ? 1 : after) {
      ASSIGN_OR_RETURN(const bool ended, ScanToEnd(select + " WHERE rowid > ?", copy, {after}));
      if (ended) break;
    }
    if (breaks > 0 && reads_pages_) {
      RETURN_IF_ERROR(ScanLooseRows(select, table, copied, copy));
    }
    ASSIGN_OR_RETURN(const bool named, ScanToEnd(index, [&](const Row& entry) {
                       const int64_t rowid = entry.Integer(0);
                       if (!copied.contains(rowid))
                         RETURN_IF_ERROR(Scan(select + " WHERE rowid = ?", copy, {rowid}));
                       return copied.contains(rowid) ? absl::OkStatus() : missing(entry);
                     }));
    return named || (breaks == 0 && !any_damaged) ? absl::OkStatus() : NoteLoss(LossInTable(table));
  }

  // Runs `select` on each loose row that has the table's width, as if the table had only that one.
  // A row of another table fails its checksum.
  absl::Status ScanLooseRows(const std::string& select, const char* table,
                             const absl::flat_hash_set<int64_t>& copied, const Take& take) {
    std::vector<std::string> names = {"rowid"};
    RETURN_IF_ERROR(to_.Run("SELECT name FROM pragma_table_info(?)", {table}, [&](const Row& row) {
      names.emplace_back(row.Bytes(0));
      return absl::OkStatus();
    }));
    const std::string sql = absl::StrCat(
        "WITH ", table, " (", absl::StrJoin(names, ", "), ") AS (VALUES (",
        absl::StrJoin(std::vector<std::string>(names.size(), "?"), ", "), ")) ", select);
    return sqlite::ForEachLooseRow(
        from_, [&](int64_t rowid) { return !copied.contains(rowid); },
        [&](absl::Span<const sqlite::Value> values) {
          return values.size() == names.size() ? Scan(sql, take, values) : absl::OkStatus();
        });
  }

  absl::Status CopyColumn(const char* select, const char* insert) {
    return Scan(select, [&](const Row& row) { return to_.Run(insert, {row.Bytes(0)}); });
  }

  // The table and its index each have all the losses.
  absl::Status CopyLosses() {
    for (const char* select : {"SELECT subject FROM losses NOT INDEXED",
                               "SELECT subject FROM losses ORDER BY subject"}) {
      ASSIGN_OR_RETURN(const bool ended, ScanToEnd(select, [&](const Row& row) {
                         return to_.Run("INSERT OR IGNORE INTO losses VALUES (?)", {row.Bytes(0)});
                       }));
      if (ended) return absl::OkStatus();
    }
    for (const char* table : {"results", "build_replies"})
      RETURN_IF_ERROR(NoteLoss(LossInTable(table)));
    return absl::OkStatus();
  }

  absl::Status NoteLoss(const std::string& subject) {
    lost_.push_back(subject);
    return to_.Run("INSERT OR IGNORE INTO losses VALUES (?)", {subject});
  }

  absl::StatusOr<v1::Record> ResultIn(const Row& row) const {
    v1::Record record;
    v1::TuningResult& result = *record.mutable_result();
    if (sealed_) {
      ASSIGN_OR_RETURN(result, tables::ResultAt(row, 0, false));
      return record;
    }
    RETURN_IF_ERROR(MergeStored(row.Bytes(0), result));
    RETURN_IF_ERROR(MergeStored(row.Bytes(1), result));
    result.set_revision(row.Integer(2));
    if (!Validate(record).ok()) return absl::DataLossError("it is invalid");
    return record;
  }

  static ResultKey KeyAt(const Row& row, int first) {
    return {std::string(row.Bytes(first)), std::string(row.Bytes(first + 1)),
            std::string(row.Bytes(first + 2)), std::string(row.Bytes(first + 3)),
            row.Integer(first + 4) == v1::CACHE_WARM ? v1::CACHE_WARM : v1::CACHE_COLD};
  }

  absl::Status CopyResults() {
    // Beaten results go last, since an answer cannot consist of them alone.
    std::vector<v1::Record> beaten;
    std::vector<ResultKey> missing;
    RETURN_IF_ERROR(CopyTable(
        absl::StrCat("result, failures, revision, standing, ", sealed_ ? "checksum" : "''"), 5,
        "results",
        [&](const Row& row) -> absl::Status {
          ASSIGN_OR_RETURN(v1::Record record, ResultIn(row));
          const auto standing = static_cast<tables::Standing>(row.Integer(3) & 3);
          if (standing != tables::kLost) return tables::Refile(to_, record, standing);
          beaten.push_back(std::move(record));
          return absl::OkStatus();
        },
        "SELECT current, problem, model, library, version, cache_state FROM answers",
        [&](const Row& entry) {
          // Format 1 took rows without a problem from a cluster.
          if (!entry.Bytes(1).empty()) missing.push_back(KeyAt(entry, 1));
          return absl::OkStatus();
        }));
    for (const v1::Record& record : beaten)
      RETURN_IF_ERROR(tables::Refile(to_, record, tables::kLost));
    // An earlier revision must not take the place of the current one.
    for (const ResultKey& key : missing) {
      RETURN_IF_ERROR(tables::Lose(to_, key));
      lost_.push_back(ResultSubject(key));
    }
    return absl::OkStatus();
  }

  absl::Status CopyUses() {
    return Scan(
        "SELECT problem, model, library, version, cache_state, count, last"
        " FROM uses JOIN answers ON id = answer",
        [&](const Row& row) {
          return to_.Run(
              "INSERT OR IGNORE INTO uses SELECT id, ?6, ?7 FROM answers WHERE problem = ?1 AND"
              " model = ?2 AND library = ?3 AND version = ?4 AND cache_state = ?5",
              {row.Bytes(0), row.Bytes(1), row.Bytes(2), row.Bytes(3), row.Integer(4),
               row.Integer(5), row.Integer(6)});
        });
  }

  // Copies a note from the columns record, subject and standing.
  absl::Status CopyNote(const Row& row) {
    v1::Record record;
    if (sealed_) {
      ASSIGN_OR_RETURN(record, tables::NoteOf(row.Bytes(0)));
    } else {
      RETURN_IF_ERROR(MergeStored(row.Bytes(0), record));
    }
    UpgradeRecord(record);
    if (!sealed_ && (record.has_result() || record.record_case() == v1::Record::RECORD_NOT_SET ||
                     (!record.has_model() && SubjectOf(record) != row.Bytes(1)))) {
      return absl::DataLossError("it is invalid");
    }
    return tables::Refile(to_, record, row.Integer(2) == 1 ? tables::kShared : tables::kLocal);
  }

  absl::Status CopyNotes() {
    const auto copy = std::bind_front(&Salvager::CopyNote, this);
    if (sealed_) RETURN_IF_ERROR(Scan("SELECT record, subject, 0 FROM spare_rules", copy));
    return CopyTable(
        "record, subject, standing", 3, "notes", copy,
        "SELECT rowid, subject FROM notes ORDER BY subject", [&](const Row& entry) -> absl::Status {
          const std::string subject(entry.Bytes(1));
          ASSIGN_OR_RETURN(const int64_t kept,
                           to_.Integer("SELECT 1 FROM notes WHERE subject = ?", {subject}));
          // What a pruning covers is gone already.
          return kept != 0 || subject.starts_with("prune|") ? absl::OkStatus() : NoteLoss(subject);
        });
  }

  absl::Status CopyReplies() {
    return CopyTable(
        absl::StrCat("subject, answer, ", sealed_ ? "checksum" : "''", ", replied_at, shared"), 5,
        "build_replies",
        [&](const Row& row) {
          v1::Answer answer;
          RETURN_IF_ERROR(sealed_ ? ReplyAt(row).status() : MergeStored(row.Bytes(1), answer));
          return to_.Run("INSERT OR IGNORE INTO build_replies VALUES (?, ?, ?, ?, ?)",
                         {row.Bytes(0), Blob{row.Bytes(1)}, row.Integer(3), row.Integer(4),
                          ReplyChecksum(row.Bytes(0), row.Bytes(1))});
        },
        "SELECT rowid, subject FROM build_replies ORDER BY subject",
        [&](const Row& entry) -> absl::Status {
          ASSIGN_OR_RETURN(
              const int64_t kept,
              to_.Integer("SELECT 1 FROM build_replies WHERE subject = ?", {entry.Bytes(1)}));
          return kept != 0 ? absl::OkStatus()
                           : NoteLoss(absl::StrCat(kReplyPrefix, entry.Bytes(1)));
        });
  }

  // A job that is lost costs no answer: its problem is queued again when it is next asked for.
  absl::Status CopyQueue() {
    return Scan("SELECT subject, fullness, job FROM queue ORDER BY position", [&](const Row& row) {
      v1::Job job;
      RETURN_IF_ERROR(MergeStored(row.Bytes(2), job));
      if (job.device().libraries_size() != 1) return absl::DataLossError("it is invalid");
      return to_.Run("INSERT OR IGNORE INTO queue (subject, fullness, job) VALUES (?, ?, ?)",
                     {row.Bytes(0), row.Integer(1), Blob{row.Bytes(2)}});
    });
  }

  // The copy is in the same cluster, but in none of its logs, so it copies the log anew.
  absl::Status CopyPosition() {
    return CopyColumn("SELECT substr(id, 1, instr(id, '/')) FROM cluster LIMIT 1",
                      "INSERT INTO cluster VALUES (?, 0, 0)");
  }

  sqlite::Connection& from_;
  const bool sealed_;
  const bool reads_pages_;
  sqlite::Connection& to_;
  std::vector<std::string> lost_;
  int64_t rows_ = 0;
};

}  // namespace

absl::StatusOr<std::vector<std::string>> Salvage(sqlite::Connection& from, int64_t format,
                                                 bool log_is_empty, sqlite::Connection& to) {
  return Salvager(from, format, log_is_empty, to).Run();
}

}  // namespace autotune
