#include "storage/sqlite/store_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <filesystem>
#include <utility>

#include "autotune/base/atomic_file.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

// Whoever can read a file can lock it, so a new one is private.
absl::Status OpenLocked(const std::string& path, int access, int& fd) {
  fd = open(path.c_str(), access | O_CREAT | O_CLOEXEC, 0600);
  if (fd < 0 && errno == EACCES) {
    return Invalid("user ", geteuid(),
                   " may not write it; the store and its folder must belong to the daemon's user");
  }
  if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0) return absl::OkStatus();
  return errno == EWOULDBLOCK ? absl::FailedPreconditionError("another daemon is using this store")
                              : absl::UnavailableError(std::strerror(errno));
}

bool HasSqlitesLock(int fd) {
  struct flock whole{.l_type = F_WRLCK};
  return fcntl(fd, F_OFD_GETLK, &whole) != 0 || whole.l_type != F_UNLCK;
}

// Returns 0 if there is no such file.
ino_t InodeOf(const std::string& path) {
  struct stat facts{};
  return stat(path.c_str(), &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

void CreatePrivate(const std::string& path) {
  const int fd = open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (fd >= 0) close(fd);
}

absl::StatusOr<std::unique_ptr<StoreFile>> StoreFile::Own(const std::string& path) {
  // An absolute path cannot be taken for ":memory:" or a "file:" URI.
  std::error_code error;
  const std::filesystem::path whole =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  if (error) return absl::UnavailableError(error.message());
  std::unique_ptr<StoreFile> self(new StoreFile(whole));
  RETURN_IF_ERROR(OpenLocked(self->path_ + "-lock", O_RDONLY, self->path_lock_));
  fchmod(self->path_lock_, 0600);
  const absl::Status opened = OpenLocked(self->path_, O_RDWR, self->file_);
  // A daemon also holds SQLite's own lock, by whatever name it knows the file. Without that, this
  // one is held by someone who can only read the store.
  if (!absl::IsFailedPrecondition(opened) || HasSqlitesLock(self->file_)) RETURN_IF_ERROR(opened);
  return self;
}

StoreFile::~StoreFile() {
  for (const int fd : {file_, path_lock_}) {
    if (fd >= 0) close(fd);
  }
}

std::string StoreFile::FreshPath() const {
  const std::string fresh = path_ + "-in-progress";
  for (const char* suffix : {"", "-wal", "-shm", "-journal"}) unlink((fresh + suffix).c_str());
  return fresh;
}

StoreFile::Looks StoreFile::Now() const {
  constexpr size_t kHeaderBytes = 100;
  std::string header(kHeaderBytes, '\0');
  header.resize(std::max<ssize_t>(pread(file_, header.data(), header.size(), 0), 0));
  return {InodeOf(path_), InodeOf(path_ + "-wal"), absl::StrCat(lseek(file_, 0, SEEK_END), header)};
}

void StoreFile::Remember() {
  Looks now = Now();
  if (known_.file == 0) known_ = now;
  known_.size_and_header = std::move(now.size_and_header);
}

StoreFile::State StoreFile::Look() const {
  const Looks now = Now();
  if (now.file != known_.file) return now.file == 0 ? State::kRemoved : State::kReplaced;
  if (now.size_and_header != known_.size_and_header) return State::kOverwritten;
  return now.log == known_.log ? State::kInPlace : State::kLogRemoved;
}

void StoreFile::AbandonLog() const {
  if (InodeOf(path_ + "-wal") != known_.log) return;
  std::rename((path_ + "-wal").c_str(), (path_ + ".abandoned-wal").c_str());
  unlink((path_ + "-shm").c_str());
}

std::string StoreFile::LossMark() const { return path_ + "-log-lost"; }

std::string StoreFile::FreeName(const std::string& label) const {
  std::string name = absl::StrCat(path_, ".", label);
  for (int number = 2; InodeOf(name) != 0; ++number)
    name = absl::StrCat(path_, ".", label, "-", number);
  return name;
}

absl::StatusOr<std::string> StoreFile::KeepLog() const {
  const std::string copy = FreeName("damaged-log");
  std::error_code error;
  if (std::filesystem::copy_file(path_ + "-wal", copy, error)) return copy;
  return absl::InternalError(absl::StrCat("its log is damaged, and cannot be copied to ",
                                          Printable(copy), ": ", error.message()));
}

absl::StatusOr<std::string> StoreFile::Replace(const std::string& label) {
  const std::string fresh = path_ + "-in-progress";
  const std::string aside = FreeName(label);
  int replacement = -1;
  absl::Status status = OpenLocked(fresh, O_RDWR, replacement);
  if (status.ok() && (!CopyAccess(path_, replacement) || fsync(replacement) != 0 ||
                      link(path_.c_str(), aside.c_str()) != 0)) {
    status = absl::InternalError(absl::StrCat(Printable(aside), ": ", std::strerror(errno)));
  }
  if (status.ok()) {
    std::rename((path_ + "-wal").c_str(), (aside + "-wal").c_str());
    if (std::rename(fresh.c_str(), path_.c_str()) == 0) {
      std::swap(file_, replacement);
      unlink((path_ + "-shm").c_str());
      // It is too late to fail. SQLite syncs the folder too, before a new log's first commit.
      SyncFolderOf(path_);
    } else {
      status = absl::InternalError(std::strerror(errno));
      std::rename((aside + "-wal").c_str(), (path_ + "-wal").c_str());
      unlink(aside.c_str());
    }
  }
  if (replacement >= 0) close(replacement);
  known_ = {};
  RETURN_IF_ERROR(status);
  return aside;
}

}  // namespace autotune
