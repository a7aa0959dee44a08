#ifndef AUTOTUNE_BASE_ATOMIC_FILE_H_
#define AUTOTUNE_BASE_ATOMIC_FILE_H_

#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace autotune {

// Makes it last through a power cut that `file` was created or renamed. False sets errno.
bool SyncFolderOf(const std::filesystem::path& file);

// Gives the open file `fd` the owner and the mode of the file at `model`, if there is one. A user
// who may not give it that group gives no group any access. False sets errno.
bool CopyAccess(const std::filesystem::path& model, int fd);

// A file that appears whole on Commit, or not at all. Until then, one at that path stays as it is.
// The new file gets that one's owner and mode.
class AtomicFile {
 public:
  // INVALID_ARGUMENT if nothing can be written there, or a store in use is there.
  static absl::StatusOr<std::unique_ptr<AtomicFile>> Create(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  // An error shows in Commit.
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
