#include "autotune/base/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <random>

#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

// Such a store has its log beside it, and would lose every later write.
bool IsOfStoreInUse(const std::string& path) {
  std::error_code ignored;
  return std::ranges::any_of(
      std::array<std::string, 4>{"", "-wal", "-shm", "-lock"}, [&](const std::string& suffix) {
        return path.ends_with(suffix) &&
               std::filesystem::exists(path.substr(0, path.size() - suffix.size()) + "-wal",
                                       ignored);
      });
}

}  // namespace

bool SyncFolderOf(const std::filesystem::path& file) {
  const int folder = open((file.parent_path() / ".").c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  // A folder may be writable and not readable, and some file systems cannot sync one.
  if (folder < 0) return errno == EACCES;
  const bool synced = fsync(folder) == 0 || errno == EINVAL;
  close(folder);
  return synced;
}

bool CopyAccess(const std::filesystem::path& model, int fd) {
  struct stat facts{};
  if (stat(model.c_str(), &facts) != 0) return errno == ENOENT;
  const bool has_group = fchown(fd, facts.st_uid, facts.st_gid) == 0 ||
                         fchown(fd, static_cast<uid_t>(-1), facts.st_gid) == 0;
  // Some file systems keep no modes.
  return fchmod(fd, facts.st_mode & (has_group ? 0777 : 0707)) == 0 || errno == EPERM ||
         errno == EOPNOTSUPP;
}

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    return Invalid(Printable(path.string()), ": this is no plain file");
  }
  std::unique_ptr<AtomicFile> file(new AtomicFile());
  // A link stays a link.
  file->path_ = fs::exists(path, ignored) ? fs::canonical(path, ignored) : path;
  if (IsOfStoreInUse(file->path_)) {
    return Invalid(Printable(path.string()),
                   " is a store in use, or one that was not closed; name another file");
  }
  file->temporary_ =
      file->path_.parent_path() / absl::StrCat(".autotune-", getpid(), "-", std::random_device()());
  const int fd = open(file->temporary_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                      fs::exists(path, ignored) ? 0600 : 0666);
  if (fd >= 0) file->file_ = fdopen(fd, "wb");
  if (file->file_ == nullptr || !CopyAccess(file->path_, fd))
    return Invalid(Printable(path.string()), ": ", std::strerror(errno));
  return file;
}

AtomicFile::~AtomicFile() {
  if (file_ == nullptr) return;
  std::fclose(file_);
  unlink(temporary_.c_str());
}

absl::Status AtomicFile::Commit() {
  if (std::fflush(file_) == 0 && std::ferror(file_) == 0 && fsync(fileno(file_)) == 0 &&
      std::rename(temporary_.c_str(), path_.c_str()) == 0 && SyncFolderOf(path_)) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("cannot write ", Printable(path_.string()), ": ", std::strerror(errno)));
}

}  // namespace autotune
