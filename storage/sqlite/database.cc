#include "storage/sqlite/database.h"

#include <google/protobuf/message_lite.h>
#include <spdlog/spdlog.h>

#include <filesystem>
#include <map>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "autotune/base/atomic_file.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "storage/sqlite/log_damage.h"
#include "storage/sqlite/losses.h"
#include "storage/sqlite/salvage.h"
#include "storage/sqlite/schema.h"

namespace autotune {
namespace {

constexpr auto kUnchecked = sqlite::Connection::Pages::kUnchecked;

int64_t SizeOf(const std::string& path) {
  std::error_code error;
  const uintmax_t size = std::filesystem::file_size(path, error);
  return error ? 0 : static_cast<int64_t>(size);
}

// Returns the subjects of what is lost.
absl::StatusOr<std::vector<std::string>> CopyStore(const std::string& path, int64_t format,
                                                   const std::string& fresh) {
  CreatePrivate(fresh);
  ASSIGN_OR_RETURN(const auto from, sqlite::Connection::Open(path, kUnchecked));
  ASSIGN_OR_RETURN(const auto to, sqlite::Connection::Open(fresh));
  RETURN_IF_ERROR(Migrate(*to, Migrations()));
  // A log would hold the whole store a second time.
  RETURN_IF_ERROR(to->RunScript("PRAGMA journal_mode = DELETE"));
  std::vector<std::string> lost;
  if (format == 0) return lost;
  RETURN_IF_ERROR(to->Transaction([&]() -> absl::Status {
    ASSIGN_OR_RETURN(lost, Salvage(*from, format, SizeOf(path + "-wal") == 0, *to));
    return absl::OkStatus();
  }));
  return lost;
}

}  // namespace

absl::Status MergeStored(absl::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.MergeFromString(std::string(bytes))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(), " is damaged"));
}

absl::StatusOr<int64_t> FormatOfFile(const std::string& path) {
  ASSIGN_OR_RETURN(const auto connection, sqlite::Connection::Open(path, kUnchecked));
  ASSIGN_OR_RETURN(const int64_t format, FormatOf(*connection, Migrations().size()));
  ASSIGN_OR_RETURN(const int64_t page_bytes, connection->Integer("PRAGMA page_size"));
  // SQLite notices only the loss of whole pages. A log has those of a checkpoint that was cut
  // short.
  if (SizeOf(path) % page_bytes != 0 && SizeOf(path + "-wal") == 0)
    return absl::DataLossError("the file is cut off within a page");
  return format;
}

void FoldLog(const std::string& path) {
  const absl::StatusOr<int64_t> format = FormatOfFile(path);
  if (!format.ok()) return;
  // Only a checked connection gives the pages their checksums.
  const auto connection = sqlite::Connection::Open(
      path, *format < kFirstCheckedFormat ? kUnchecked : sqlite::Connection::Pages::kChecked);
  if (connection.ok()) (*connection)->RunScript("PRAGMA wal_checkpoint(TRUNCATE)").IgnoreError();
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  absl::StatusOr<std::unique_ptr<StoreFile>> file = StoreFile::Own(path);
  if (!file.ok()) return At(Printable(path), file.status());
  std::unique_ptr<Database> database(new Database(*std::move(file)));
  if (const absl::Status status = database->Initialize(); !status.ok())
    return At(Printable(path), status);
  return database;
}

absl::Status Database::Initialize() {
  // The first connection drops what is damaged, so the loss is marked on disk before that.
  const std::string mark = file_->LossMark();
  std::error_code ignored;
  if (SizeOf(path()) == 0) std::filesystem::remove(mark, ignored);
  if (!std::filesystem::exists(mark, ignored) && sqlite::LogHasLostCommits(path())) {
    ASSIGN_OR_RETURN(const std::string evidence, file_->KeepLog());
    CreatePrivate(mark);
    SyncFolderOf(mark);
    spdlog::error("the store's log is damaged, and its latest writes are lost; a copy of it is {}",
                  Printable(evidence));
  }
  {
    const MutexLock lock(write_mutex_);
    RETURN_IF_ERROR(OpenOrRebuild());
  }
  if (!std::filesystem::exists(mark, ignored)) return absl::OkStatus();
  RETURN_IF_ERROR(Write([](sqlite::Connection& connection) {
    return connection.Run("INSERT OR IGNORE INTO losses VALUES (?)", {kLossOfLog});
  }));
  std::filesystem::remove(mark, ignored);
  return absl::OkStatus();
}

absl::Status Database::OpenOrRebuild() {
  ASSIGN_OR_RETURN(const int64_t format, FormatOfFile(path()));
  if (format == 0 || format >= kFirstCheckedFormat) {
    if (absl::Status status = OpenWriter(); !absl::IsDataLoss(status)) return status;
  }
  RETURN_IF_ERROR(Rebuild());
  return OpenWriter();
}

absl::Status Database::OpenWriter() {
  ASSIGN_OR_RETURN(std::unique_ptr<sqlite::Connection> writer, sqlite::Connection::Open(path()));
  RETURN_IF_ERROR(Migrate(*writer, Migrations()));
  // The first read creates the log.
  RETURN_IF_ERROR(writer->Run("PRAGMA user_version"));
  writer_ = std::move(writer);
  file_->Remember();
  return absl::OkStatus();
}

absl::Status Database::Rebuild() {
  constexpr size_t kMostNamed = 1000;
  ASSIGN_OR_RETURN(const int64_t format, FormatOfFile(path()));
  const bool older = format < kFirstCheckedFormat;
  older ? spdlog::info("copying the store into format {}", Migrations().size())
        : spdlog::error("the store is damaged; copying what is intact into a new file");
  // The copy reads single pages from the file, if the log has none that are newer.
  if (!older) FoldLog(path());
  const auto lost = CopyStore(path(), format, file_->FreshPath());
  if (!lost.ok()) {
    file_->FreshPath();
    return At(
        older ? "cannot copy it into the new format" : "it is damaged, and cannot be repaired",
        lost.status());
  }
  FoldLog(path());
  ASSIGN_OR_RETURN(const std::string aside,
                   file_->Replace(older ? absl::StrCat("format-", format) : "damaged"));
  for (size_t i = 0; i < std::min(lost->size(), kMostNamed); ++i)
    spdlog::error("set aside as damaged: {}", Printable((*lost)[i]));
  spdlog::log(older ? spdlog::level::info : spdlog::level::warn,
              "the store is copied, with {} lost; the old file is now {}",
              Counted(std::ssize(*lost), "record"), Printable(aside));
  if (!older) ++repairs_;
  return absl::OkStatus();
}

absl::Status Database::Repair() {
  Watch();
  {
    const MutexLock lock(mutex_);
    RETURN_IF_ERROR(fault_);
    fault_ = absl::UnavailableError("the store was damaged, and is being repaired; try again");
    readable_ = false;
    while (reading_ > 0) read_ended_.wait(mutex_);
    idle_readers_.clear();
  }
  const MutexLock write_lock(write_mutex_);
  // The store is copied while the old writer is open, so that an error leaves the daemon as it was.
  const int64_t before = repairs_;
  writer_->SetCheckpointOnClose(false);
  absl::Status status = Rebuild();
  absl::Status reopened;
  if (repairs_ == before) {
    writer_->SetCheckpointOnClose(true);
    file_->Remember();
  } else {
    reopened = OpenWriter();
  }
  status.Update(reopened);
  const MutexLock lock(mutex_);
  fault_ = reopened.ok()
               ? reopened
               : absl::FailedPreconditionError(absl::StrCat(
                     "the repaired store does not open; restart the daemon: ", reopened.message()));
  readable_ = reopened.ok();
  damaged_ = !status.ok();
  return status;
}

absl::Status Database::fault() const {
  const MutexLock lock(mutex_);
  return fault_;
}

void Database::Watch() {
  const MutexLock lock(write_mutex_);
  CheckInPlace().IgnoreError();
}

void Database::FoldLogIfIdle() {
  const MutexLock lock(write_mutex_);
  if (std::exchange(wrote_lately_, false) || SizeOf(path() + "-wal") == 0 || !CheckInPlace().ok())
    return;
  writer_->TryToFoldLog();
  file_->Remember();
}

absl::Status Database::CheckInPlace() {
  using State = StoreFile::State;
  RETURN_IF_ERROR(fault());
  const State state = file_->Look();
  if (state == State::kInPlace) return absl::OkStatus();
  // The file and its log are still open, wherever they are now, so what was acknowledged can be
  // saved.
  if (state != State::kOverwritten) writer_->RunScript("PRAGMA wal_checkpoint(FULL)").IgnoreError();
  if (state != State::kLogRemoved) {
    writer_->SetCheckpointOnClose(false);
    file_->AbandonLog();
  }
  static const std::map<State, const char*> kEvents = {{State::kLogRemoved, "-wal was removed"},
                                                       {State::kRemoved, " was removed"},
                                                       {State::kReplaced, " was replaced"},
                                                       {State::kOverwritten, " was overwritten"}};
  const std::string message =
      absl::StrCat(Printable(path()), kEvents.at(state),
                   " while the daemon ran, so nothing more can be stored; restart the daemon");
  spdlog::error("{}", message);
  const MutexLock lock(mutex_);
  ++errors_;
  readable_ = state != State::kOverwritten;
  return fault_ = absl::FailedPreconditionError(message);
}

// A body's own errors pass as they are.
absl::Status Database::Noted(const char* action, const absl::Status& status) {
  if (status.ok() ||
      !(absl::IsDataLoss(status) || absl::StartsWith(status.message(), sqlite::kErrorPrefix)))
    return status;
  if (absl::IsDataLoss(status)) NoteDamage();
  const MutexLock lock(mutex_);
  ++errors_;
  return At(action, status);
}

absl::Status Database::Read(const Body& body) {
  constexpr size_t kMostIdleReaders = 8;
  constexpr const char* kAction = "cannot read the store";
  std::unique_ptr<sqlite::Connection> reader;
  {
    const MutexLock lock(mutex_);
    // A new connection would open whatever is at the path now.
    if (!readable_ || idle_readers_.empty()) RETURN_IF_ERROR(fault_);
    if (!idle_readers_.empty()) {
      reader = std::move(idle_readers_.back());
      idle_readers_.pop_back();
    }
    ++reading_;
  }
  const absl::Cleanup give_back = [&] {
    const MutexLock lock(mutex_);
    if (reader != nullptr && idle_readers_.size() < kMostIdleReaders)
      idle_readers_.push_back(std::move(reader));
    reader.reset();
    if (--reading_ == 0) read_ended_.notify_all();
  };
  if (reader == nullptr) {
    auto opened = sqlite::Connection::Open(path());
    if (!opened.ok()) return Noted(kAction, opened.status());
    reader = *std::move(opened);
  }
  return Noted(kAction, body(*reader));
}

absl::Status Database::ReadSnapshot(const Body& body) {
  return Read([&](sqlite::Connection& connection) {
    RETURN_IF_ERROR(connection.Run("BEGIN"));
    const absl::Cleanup end = [&] { connection.Run("ROLLBACK").IgnoreError(); };
    return body(connection);
  });
}

absl::Status Database::Write(const Body& body, const std::function<void()>& committed) {
  // A repair waits for reads, and one of those may be what writes.
  RETURN_IF_ERROR(fault());
  const MutexLock lock(write_mutex_);
  RETURN_IF_ERROR(CheckInPlace());
  sqlite::Connection& writer = *writer_;
  const absl::Status status = writer.Transaction([&] { return body(writer); });
  file_->Remember();
  wrote_lately_ = true;
  if (status.ok() && committed) committed();
  RETURN_IF_ERROR(Noted("cannot write to the store", status));
  return file_->Look() == StoreFile::State::kInPlace ? absl::OkStatus() : CheckInPlace();
}

int64_t Database::SizeBytes() const { return SizeOf(path()) + SizeOf(path() + "-wal"); }

int64_t Database::errors() const {
  const MutexLock lock(mutex_);
  return errors_;
}

}  // namespace autotune
