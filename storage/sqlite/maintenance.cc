#include "storage/sqlite/maintenance.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <mutex>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/records/records.h"
#include "storage/migrations.h"
#include "storage/sqlite/replies.h"
#include "storage/sqlite/schema.h"
#include "storage/sqlite/tables.h"

namespace autotune {
namespace {

class Checker {
 public:
  explicit Checker(sqlite::Connection& connection) : connection_(connection) {}

  v1::CheckResponse Run() {
    // Each row that these queries return is a fault.
    for (const char* sql :
         {"SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'",
          "SELECT 'the answer for ' || problem || ' has no result' FROM answers a"
          " WHERE NOT EXISTS (SELECT 1 FROM results WHERE row = current AND answer = a.id)",
          "SELECT 'the result ' || id || ' belongs to no answer' FROM results WHERE answer NOT IN "
          "(SELECT id FROM answers)",
          "SELECT 'the count of answers for ' || model || ' is wrong' FROM devices d WHERE answers "
          "!="
          " (SELECT count(*) FROM answers WHERE model = d.model AND library = d.library AND "
          "version = d.version)"}) {
      Scan(sql, [](const sqlite::Row& row) { return absl::DataLossError(row.Bytes(0)); });
    }
    ScanRecords(
        "SELECT r.id, result, failures, revision, standing, checksum, problem, model, library,"
        " version, cache_state FROM results r JOIN answers a ON a.id = r.answer",
        CheckResultRow);
    ScanRecords("SELECT subject, record FROM notes", CheckNoteRow);
    ScanRecords("SELECT subject, answer, checksum FROM build_replies",
                [](const sqlite::Row& row) { return ReplyAt(row).status(); });
    ScanRecords("SELECT 'job ' || subject, job FROM queue", Parses<v1::Job>);
    Scan("SELECT subject FROM losses", [](const sqlite::Row& row) {
      return absl::NotFoundError(
          absl::StrCat(row.Bytes(0), ": it was damaged and set aside, and has not come back yet"));
    });
    return response_;
  }

  bool found_damage() const { return found_damage_; }

 private:
  template <typename Message>
  static absl::Status Parses(const sqlite::Row& row) {
    Message message;
    return MergeStored(row.Bytes(1), message);
  }

  static absl::Status CheckResultRow(const sqlite::Row& row) {
    v1::Record record;
    ASSIGN_OR_RETURN(*record.mutable_result(), tables::ResultAt(row, 1, false));
    const ResultKey key = ResultKey::Of(record.result());
    if (key.problem != row.Bytes(6) || key.model != row.Bytes(7) || key.library != row.Bytes(8) ||
        key.version != row.Bytes(9) || key.cache_state != row.Integer(10)) {
      return absl::DataLossError("it is filed under another key");
    }
    return Validate(record);
  }

  static absl::Status CheckNoteRow(const sqlite::Row& row) {
    ASSIGN_OR_RETURN(v1::Record record, tables::NoteOf(row.Bytes(1)));
    // A backup may be of an earlier format.
    UpgradeRecord(record);
    if (SubjectOf(record) != row.Bytes(0))
      return absl::DataLossError("it is filed under another subject");
    return record.has_pruned() ? absl::OkStatus() : Validate(record);
  }

  void Note(const absl::Status& fault) {
    found_damage_ |= absl::IsDataLoss(fault);
    if (!fault.ok() && response_.faults_size() < 100)
      response_.add_faults(Printable(fault.message()));
  }

  void Scan(const char* sql, const sqlite::Connection::OnRow& check) {
    Note(connection_.Run(sql, {}, [&](const sqlite::Row& row) {
      Note(check(row));
      return absl::OkStatus();
    }));
  }

  // The first column names the record.
  void ScanRecords(const char* sql, const sqlite::Connection::OnRow& check) {
    Scan(sql, [&](const sqlite::Row& row) {
      response_.set_records(response_.records() + 1);
      const absl::Status status = check(row);
      return status.ok() ? status : At(row.Bytes(0), status);
    });
  }

  sqlite::Connection& connection_;
  v1::CheckResponse response_;
  bool found_damage_ = false;
};

absl::Status CheckBackup(const std::string& path) {
  using Pages = sqlite::Connection::Pages;
  ASSIGN_OR_RETURN(const int64_t format, FormatOfFile(path));
  if (format == 0) return absl::FailedPreconditionError("the file is empty");
  ASSIGN_OR_RETURN(const auto connection,
                   sqlite::Connection::Open(
                       path, format < kFirstCheckedFormat ? Pages::kUnchecked : Pages::kChecked));
  connection->SetCheckpointOnClose(true);
  if (format >= kFirstCheckedFormat) {
    Checker checker(*connection);
    const v1::CheckResponse found = checker.Run();
    return checker.found_damage() ? absl::DataLossError("it is damaged: " + found.faults(0))
                                  : absl::OkStatus();
  }
  return connection->Run("PRAGMA integrity_check(1)", {}, [](const sqlite::Row& row) {
    return row.Bytes(0) == "ok" ? absl::OkStatus()
                                : absl::DataLossError("it is damaged: " + Printable(row.Bytes(0)));
  });
}

}  // namespace

absl::StatusOr<std::ifstream> BackUp(Database& database) {
  // The name is fixed, so that a copy left by a crash is cleared by the next. It is needed only
  // until the file is open.
  static std::mutex one_copy;
  const std::lock_guard lock(one_copy);
  const std::string path = database.path() + "-backup-in-progress";
  const auto remove = [&] { unlink(path.c_str()); };
  remove();
  const absl::Cleanup clean = remove;
  CreatePrivate(path);
  RETURN_IF_ERROR(database.Read(
      [&](sqlite::Connection& connection) { return connection.Run("VACUUM INTO ?", {path}); }));
  return std::ifstream(path, std::ios::binary);
}

absl::StatusOr<std::string> RestoreStore(const std::string& path, const std::string& backup) {
  std::error_code error;
  if (std::filesystem::exists(backup + "-wal", error))
    return Invalid(Printable(backup), " is a store in use, or one that was not closed");
  auto file = StoreFile::Own(path);
  if (!file.ok()) return At(Printable(path), file.status());
  const std::string fresh = (*file)->FreshPath();
  const absl::Cleanup clean = [&] { (*file)->FreshPath(); };
  std::filesystem::copy_file(backup, fresh, error);
  if (error) return Invalid(Printable(backup), ": ", error.message());
  struct stat folder{};
  if (chmod(fresh.c_str(), 0600) != 0 ||
      stat(std::filesystem::path(fresh).parent_path().c_str(), &folder) != 0) {
    return absl::InternalError(std::strerror(errno));
  }
  for (const std::string& own : {fresh, (*file)->path(), (*file)->path() + "-lock"}) {
    if (geteuid() == 0 && lchown(own.c_str(), folder.st_uid, folder.st_gid) != 0)
      return absl::InternalError(absl::StrCat(Printable(own), ": ", std::strerror(errno)));
  }
  if (const absl::Status sound = CheckBackup(fresh); !sound.ok())
    return At(Printable(backup), sound);
  const bool was_blank = std::filesystem::is_empty((*file)->path(), error) &&
                         !std::filesystem::exists((*file)->path() + "-wal", error);
  if (!was_blank) FoldLog((*file)->path());
  ASSIGN_OR_RETURN(const std::string aside, (*file)->Replace("before-restore"));
  unlink((*file)->LossMark().c_str());
  return was_blank && unlink(aside.c_str()) == 0 ? "" : aside;
}

absl::StatusOr<v1::CheckResponse> CheckStore(Database& database) {
  v1::CheckResponse response;
  database.Watch();
  if (const absl::Status fault = database.fault(); absl::IsFailedPrecondition(fault)) {
    response.add_faults(std::string(fault.message()));
    return response;
  }
  RETURN_IF_ERROR(database.Read([&](sqlite::Connection& /*usual*/) -> absl::Status {
    // A new connection has no pages in its cache, so it reads what the disk holds.
    ASSIGN_OR_RETURN(const auto connection, sqlite::Connection::Open(database.path()));
    RETURN_IF_ERROR(connection->Run("BEGIN"));
    Checker checker(*connection);
    response = checker.Run();
    if (checker.found_damage()) database.NoteDamage();
    return absl::OkStatus();
  }));
  return response;
}

}  // namespace autotune
