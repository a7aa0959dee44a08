#include "storage/sqlite/database.h"

#include <fcntl.h>
#include <google/protobuf/message_lite.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "storage/sqlite/schema.h"

namespace autotune {

absl::Status MergeStored(absl::string_view bytes, google::protobuf::MessageLite& message) {
  if (message.MergeFromString(std::string(bytes))) return absl::OkStatus();
  return absl::DataLossError(absl::StrCat("a stored ", message.GetTypeName(), " is damaged"));
}

absl::StatusOr<std::unique_ptr<Database>> Database::Open(const std::string& path) {
  // An absolute path cannot be taken for ":memory:" or a "file:" URI.
  std::error_code ignored;
  std::unique_ptr<Database> database(new Database(std::filesystem::absolute(path, ignored)));
  if (const absl::Status status = database->Initialize(); !status.ok())
    return At(Printable(path), status);
  return database;
}

absl::Status Database::Initialize() {
  lock_fd_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0644);
  if (lock_fd_ < 0) return absl::UnavailableError(std::strerror(errno));
  if (flock(lock_fd_, LOCK_EX | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK) return absl::UnavailableError(std::strerror(errno));
    return absl::FailedPreconditionError("another daemon is using this store");
  }
  const MutexLock lock(write_mutex_);
  ASSIGN_OR_RETURN(writer_, sqlite::Connection::Open(path_));
  return Migrate(*writer_, Migrations());
}

// Closing any descriptor of a file drops the process's POSIX locks on it, SQLite's included. So
// the lock goes last.
Database::~Database() {
  idle_readers_.clear();
  writer_.reset();
  if (lock_fd_ >= 0) close(lock_fd_);
}

// A body's own errors pass as they are.
absl::Status Database::Noted(const char* action, const absl::Status& status) {
  if (status.ok() ||
      !(absl::IsDataLoss(status) || absl::StartsWith(status.message(), sqlite::kErrorPrefix)))
    return status;
  const MutexLock lock(mutex_);
  ++errors_;
  return At(action, status);
}

absl::Status Database::Read(const Body& body) {
  constexpr size_t kMostIdleReaders = 8;
  constexpr const char* kAction = "cannot read the store";
  std::unique_ptr<sqlite::Connection> reader;
  if (const MutexLock lock(mutex_); !idle_readers_.empty()) {
    reader = std::move(idle_readers_.back());
    idle_readers_.pop_back();
  }
  if (reader == nullptr) {
    auto opened = sqlite::Connection::Open(path_);
    if (!opened.ok()) return Noted(kAction, opened.status());
    reader = *std::move(opened);
  }
  const absl::Status status = Noted(kAction, body(*reader));
  const MutexLock lock(mutex_);
  if (idle_readers_.size() < kMostIdleReaders) idle_readers_.push_back(std::move(reader));
  return status;
}

absl::Status Database::ReadSnapshot(const Body& body) {
  return Read([&](sqlite::Connection& connection) {
    RETURN_IF_ERROR(connection.Run("BEGIN"));
    const absl::Cleanup end = [&] { connection.Run("ROLLBACK").IgnoreError(); };
    return body(connection);
  });
}

absl::Status Database::Write(const Body& body, const std::function<void()>& committed) {
  const MutexLock lock(write_mutex_);
  sqlite::Connection& writer = *writer_;
  const absl::Status status = writer.Transaction([&] { return body(writer); });
  if (status.ok() && committed) committed();
  return Noted("cannot write to the store", status);
}

int64_t Database::SizeBytes() const {
  int64_t total = 0;
  for (const char* suffix : {"", "-wal"}) {
    std::error_code error;
    const uintmax_t size = std::filesystem::file_size(path_ + suffix, error);
    if (!error) total += static_cast<int64_t>(size);
  }
  return total;
}

int64_t Database::errors() const {
  const MutexLock lock(mutex_);
  return errors_;
}

}  // namespace autotune
