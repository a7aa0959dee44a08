// Database is the sole owner of one SQLite file. Thread-safe. A write is on disk when it returns,
// and reads do not wait for writes. Errors are sqlite::Connection's and `fault`'s, and none of them
// means "not found".
#ifndef STORAGE_SQLITE_DATABASE_H_
#define STORAGE_SQLITE_DATABASE_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"
#include "storage/sqlite/sqlite.h"
#include "storage/sqlite/store_file.h"

namespace google::protobuf {
class MessageLite;
}

namespace autotune {

class Database {
 public:
  using Body = std::function<absl::Status(sqlite::Connection&)>;

  // Creates or migrates the file, and owns it until destroyed. It is FAILED_PRECONDITION, and the
  // file is left untouched, if another daemon owns it, it is another program's or it is newer.
  static absl::StatusOr<std::unique_ptr<Database>> Open(const std::string& path);
  Database(const Database&) = delete;
  Database& operator=(const Database&) = delete;

  absl::Status Read(const Body& body);
  // Runs `body` so that all its reads see one moment.
  absl::Status ReadSnapshot(const Body& body);
  // Runs `body` as one transaction. `committed` runs after it, and before the next write starts.
  absl::Status Write(const Body& body, const std::function<void()>& committed = nullptr);

  // Returns why the database takes no writes, or OK. UNAVAILABLE means that it is being repaired.
  // FAILED_PRECONDITION means that the file was removed or replaced, which is permanent.
  absl::Status fault() const;
  // Checks whether the file was removed or replaced, as each write does.
  void Watch();

  // Moves the log into the file, where one bad bit cannot cost every later write, if nothing was
  // written since the last call. Call it periodically.
  void FoldLogIfIdle();

  // Returns whether a read or a write has met damage since the last repair.
  bool damaged() const { return damaged_; }
  void NoteDamage() { damaged_ = true; }
  // Sets the file aside, and goes on with a copy of all that is intact in it. It waits for the
  // reads under way, and new ones fail meanwhile. On an error, it goes on with the file as it was.
  absl::Status Repair();
  int64_t repairs() const { return repairs_; }

  const std::string& path() const { return file_->path(); }
  int64_t SizeBytes() const;
  // Returns how many reads and writes have failed in SQLite.
  int64_t errors() const;

 private:
  explicit Database(std::unique_ptr<StoreFile> file) : file_(std::move(file)) {}
  absl::Status Initialize();
  absl::Status OpenOrRebuild() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  absl::Status OpenWriter() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  absl::Status Rebuild() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  absl::Status CheckInPlace() ABSL_EXCLUSIVE_LOCKS_REQUIRED(write_mutex_);
  absl::Status Noted(const char* action, const absl::Status& status);

  const std::unique_ptr<StoreFile> file_;
  Mutex write_mutex_;
  std::unique_ptr<sqlite::Connection> writer_ ABSL_GUARDED_BY(write_mutex_);
  bool wrote_lately_ ABSL_GUARDED_BY(write_mutex_) = false;
  mutable Mutex mutex_;
  std::vector<std::unique_ptr<sqlite::Connection>> idle_readers_ ABSL_GUARDED_BY(mutex_);
  int reading_ ABSL_GUARDED_BY(mutex_) = 0;
  std::condition_variable_any read_ended_;
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
  // This is false while the connections that are open must not be used.
  bool readable_ ABSL_GUARDED_BY(mutex_) = true;
  int64_t errors_ ABSL_GUARDED_BY(mutex_) = 0;
  std::atomic<bool> damaged_ = false;
  std::atomic<int64_t> repairs_ = 0;
};

// Returns the format of a store or a backup, or 0 if it is blank. Errors are Database::Open's, or
// DATA_LOSS if the file is cut off or is no database.
absl::StatusOr<int64_t> FormatOfFile(const std::string& path);

// Moves a store's log into its file, as far as damage allows. The file then needs no log, whenever
// the power goes.
void FoldLog(const std::string& path);

// Merges stored bytes into `message`. Returns DATA_LOSS if they are no such message.
absl::Status MergeStored(absl::string_view bytes, google::protobuf::MessageLite& message);

}  // namespace autotune

#endif  // STORAGE_SQLITE_DATABASE_H_
