// An AtomicFile appears whole on Commit, or not at all. Until then, any file at its path stays as
// it is, and the new file gets that one's owner and mode. It is not thread-safe.
#ifndef AUTOTUNE_BASE_ATOMIC_FILE_H_
#define AUTOTUNE_BASE_ATOMIC_FILE_H_

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune {

// Makes the creation or renaming of `file` survive a power cut. Returns false with errno if not.
bool SyncFolderOf(const std::filesystem::path& file);

// Gives the open file `fd` the owner and the mode of the file at `model`, if there is one. If the
// user may not give it that group, no group gets access. Returns false with errno on failure.
bool CopyAccess(const std::filesystem::path& model, int fd);

class AtomicFile {
 public:
  // Returns INVALID_ARGUMENT if nothing can be written at `path`, or a store in use is there.
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // Commit reports any error of a write.
  void Write(absl::string_view bytes) { std::fwrite(bytes.data(), 1, bytes.size(), file_); }
  absl::Status Commit();

 private:
  AtomicFile() = default;

  std::filesystem::path path_;
  std::string temporary_;
  FILE* file_ = nullptr;
};

}  // namespace autotune

#endif  // AUTOTUNE_BASE_ATOMIC_FILE_H_
