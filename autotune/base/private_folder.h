// The private daemon is the one that autotunectl starts for its user. Its folder holds its store,
// its log, its socket, and the locks by which it and its callers take turns.
#ifndef AUTOTUNE_BASE_PRIVATE_FOLDER_H_
#define AUTOTUNE_BASE_PRIVATE_FOLDER_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"

namespace autotune {

inline constexpr const char* kPrivateStore = "answers.db";
inline constexpr const char* kPrivateSocket = "socket";
inline constexpr const char* kPrivateLog = "daemon.log";
// The daemon holds this lock for as long as it lives.
inline constexpr const char* kDaemonLock = "daemon.lock";
// Callers share this lock while they run. An idle daemon takes it before it exits, so that it never
// leaves a caller that has just come.
inline constexpr const char* kCallersLock = "callers.lock";
// A caller holds this lock while it starts or stops the daemon.
inline constexpr const char* kStarterLock = "starter.lock";

// Owns an flock on a file, which is made if it is missing. No child process inherits it.
class FileLock {
 public:
  // `mode` is LOCK_SH or LOCK_EX. DEADLINE_EXCEEDED means that another process kept the lock.
  static absl::StatusOr<FileLock> Take(const std::string& path, int mode, absl::Duration patience);

  FileLock(FileLock&& other) noexcept;
  FileLock& operator=(FileLock&& other) noexcept;
  ~FileLock();

  // Leaves the lock to be released by the end of the process.
  void KeepUntilExit() { fd_ = -1; }

 private:
  explicit FileLock(int fd) : fd_(fd) {}

  int fd_;
};

}  // namespace autotune

#endif  // AUTOTUNE_BASE_PRIVATE_FOLDER_H_
