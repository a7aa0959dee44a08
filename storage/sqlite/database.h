#ifndef STORAGE_SQLITE_DATABASE_H_
#define STORAGE_SQLITE_DATABASE_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"
#include "storage/sqlite/sqlite.h"

namespace google::protobuf {
class MessageLite;
}

namespace autotune {

// One SQLite file with one owner. Thread-safe. A write is on disk when it returns, and reads do not
// wait for writes. Errors are sqlite::Connection's; none of them means "not found".
class Database {
 public:
  using Body = std::function<absl::Status(sqlite::Connection&)>;

  // Creates or migrates the file, and owns it until destroyed. FAILED_PRECONDITION: another daemon
  // owns it, it is another program's, or its format is newer. Such a file is left untouched.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;
  ~Database();

  absl::Status Read(const Body& body);
  // All of `body` sees one moment.
  absl::Status ReadSnapshot(const Body& body);
  // One transaction. `committed` runs after it, and before the next write starts.
  absl::Status Write(const Body& body, const std::function<void()>& committed = nullptr);

  const std::string& path() const { return path_; }
  int64_t SizeBytes() const;
  // How many reads and writes have failed in SQLite.
  int64_t errors() const;

 private:
  explicit Database(std::string path) : path_(std::move(path)) {}
  absl::Status Initialize();
  absl::Status Noted(const char* action, const absl::Status& status);

  const std::string path_;
  int lock_fd_ = -1;
  Mutex write_mutex_;
  std::unique_ptr<sqlite::Connection> writer_ ABSL_GUARDED_BY(write_mutex_);
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<sqlite::Connection>> idle_readers_ ABSL_GUARDED_BY(mutex_);
  int64_t errors_ ABSL_GUARDED_BY(mutex_) = 0;
};

// DATA_LOSS if the bytes are no such message.
absl::Status MergeStored(absl::string_view bytes, google::protobuf::MessageLite& message);

}  // namespace autotune

#endif  // STORAGE_SQLITE_DATABASE_H_
