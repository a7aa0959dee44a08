#ifndef STORAGE_SQLITE_STORE_FILE_H_
#define STORAGE_SQLITE_STORE_FILE_H_

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"

namespace autotune {

// Makes an empty file that only this user can read, for SQLite to fill.
void CreatePrivate(const std::string& path);

// Owns, for this process, the path of a store and the files that SQLite keeps there. It must
// outlive every connection to them: closing any descriptor of a file drops SQLite's locks on it.
// Not thread-safe.
class StoreFile {
 public:
  // Creates the file if there is none. Returns FAILED_PRECONDITION if another daemon owns the path,
  // and INVALID_ARGUMENT if this user may not write there.
  static absl::StatusOr<std::unique_ptr<StoreFile>> Own(const std::string& path);
  StoreFile(const StoreFile&) = delete;
  StoreFile& operator=(const StoreFile&) = delete;
  ~StoreFile();

  // The path is absolute, and goes through no link.
  const std::string& path() const { return path_; }
  // Returns the path at which to make a replacement for the store, and removes what is there.
  std::string FreshPath() const;

  // Notes what the store and its log look like. Call it after each write.
  void Remember();
  // State says what has happened to the store and its log since Remember.
  enum class State : uint8_t { kInPlace, kLogRemoved, kRemoved, kReplaced, kOverwritten };
  State Look() const;
  // Moves the log out of the way of a file that is no longer the store, which it would corrupt.
  void AbandonLog() const;

  // While this file exists, the store has lost a part of its log and does not yet say so itself.
  std::string LossMark() const;
  // Copies the log to a new name beside the store, and returns that.
  absl::StatusOr<std::string> KeepLog() const;

  // Puts the file at FreshPath in the store's place, in one step, with no connection open. It gets
  // the store's owner and mode. The old store stays beside it, with `label` after its name. Returns
  // that path. An error changes nothing.
  absl::StatusOr<std::string> Replace(const std::string& label);

 private:
  struct Looks {
    ino_t file = 0;
    ino_t log = 0;
    std::string size_and_header;
  };

  explicit StoreFile(std::string path) : path_(std::move(path)) {}
  Looks Now() const;
  std::string FreeName(const std::string& label) const;

  const std::string path_;
  // `path_lock_` holds the path, whatever is renamed over it. Format 1's daemons lock only `file_`.
  int path_lock_ = -1;
  int file_ = -1;
  Looks known_;
};

}  // namespace autotune

#endif  // STORAGE_SQLITE_STORE_FILE_H_
