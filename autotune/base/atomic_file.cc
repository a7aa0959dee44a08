#include "autotune/base/atomic_file.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <random>

#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

absl::StatusOr<std::unique_ptr<AtomicFile>> AtomicFile::Create(const std::filesystem::path& path) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  if (fs::exists(path, ignored) && !fs::is_regular_file(path, ignored)) {
    return Invalid(Printable(path.string()), ": this is no plain file");
  }
  std::unique_ptr<AtomicFile> file(new AtomicFile());
  // A link stays a link.
  file->path_ = fs::exists(path, ignored) ? fs::canonical(path, ignored) : path;
  file->temporary_ =
      file->path_.parent_path() / absl::StrCat(".autotune-", getpid(), "-", std::random_device()());
  file->file_ = std::fopen(file->temporary_.c_str(), "wbxe");
  if (file->file_ == nullptr) return Invalid(Printable(path.string()), ": ", std::strerror(errno));
  return file;
}

AtomicFile::~AtomicFile() {
  if (file_ == nullptr) return;
  std::fclose(file_);
  unlink(temporary_.c_str());
}

absl::Status AtomicFile::Commit() {
  if (std::fflush(file_) == 0 && std::ferror(file_) == 0 && fsync(fileno(file_)) == 0 &&
      std::rename(temporary_.c_str(), path_.c_str()) == 0) {
    return absl::OkStatus();
  }
  return absl::InternalError(
      absl::StrCat("cannot write ", Printable(path_.string()), ": ", std::strerror(errno)));
}

}  // namespace autotune
