#include "autotune/base/private_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/time/clock.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

absl::StatusOr<FileLock> FileLock::Take(const std::string& path, int mode,
                                        absl::Duration patience) {
  const absl::Time deadline = SteadyNow() + patience;
  FileLock lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  while (lock.fd_ < 0 || flock(lock.fd_, mode | LOCK_NB) != 0) {
    if (errno != EWOULDBLOCK)
      return absl::FailedPreconditionError(
          absl::StrCat(Printable(path), ": ", std::strerror(errno)));
    if (SteadyNow() >= deadline)
      return absl::DeadlineExceededError(absl::StrCat("another process holds ", Printable(path)));
    absl::SleepFor(absl::Milliseconds(5));
  }
  return lock;
}

FileLock::FileLock(FileLock&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}

FileLock& FileLock::operator=(FileLock&& other) noexcept {
  std::swap(fd_, other.fd_);
  return *this;
}

FileLock::~FileLock() {
  if (fd_ >= 0) close(fd_);
}

}  // namespace autotune
