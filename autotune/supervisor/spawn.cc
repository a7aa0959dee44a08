#include "autotune/supervisor/spawn.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace autotune {
namespace {

std::vector<char*> Pointers(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  for (size_t i = 0; i < words.size(); ++i) pointers[i] = const_cast<char*>(words[i].c_str());
  return pointers;
}

// posix_spawn_file_actions_addclosefrom_np would do this, but the wheel runs on a glibc without it.
void CloseOthers(posix_spawn_file_actions_t& actions, const std::vector<PassedFile>& files) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored)) {
    if (int fd = 0; absl::SimpleAtoi(entry.path().filename().string(), &fd) && fd > STDERR_FILENO &&
                    std::ranges::count(files, fd, &PassedFile::theirs) == 0) {
      posix_spawn_file_actions_addclose(&actions, fd);
    }
  }
}

}  // namespace

absl::StatusOr<pid_t> Spawn(const Command& command, const Variables& variables,
                            const std::vector<PassedFile>& files) {
  posix_spawn_file_actions_t actions;
  posix_spawnattr_t attributes;
  posix_spawn_file_actions_init(&actions);
  posix_spawnattr_init(&attributes);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
  };
  for (const PassedFile& file : files)
    posix_spawn_file_actions_adddup2(&actions, file.ours, file.theirs);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  CloseOthers(actions, files);
  // In a group of its own, a worker does not get the terminal's Ctrl-C, and so be blamed for it.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  const int error = posix_spawn(&pid, command[0].c_str(), &actions, &attributes,
                                Pointers(command).data(), Pointers(variables).data());
  if (error == 0) return pid;
  return absl::UnavailableError(
      absl::StrCat("cannot start ", command[0], ": ", std::strerror(error)));
}

}  // namespace autotune
