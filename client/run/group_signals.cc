#include "client/run/group_signals.h"

#include <fcntl.h>
#include <re2/re2.h>
#include <spawn.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"

namespace autotune::run {

// The helper is `cat` and not a fork of this program, so `pkill autotunectl` does not reach it.
void GroupSignals::Start() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
  std::string name = "cat";
  const std::array<char*, 2> arguments = {name.data(), nullptr};
  if (posix_spawn(&process_, "/bin/cat", &actions, nullptr, arguments.data(), &arguments[1]) != 0)
    process_ = 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[0]);
  input_ = ends[1];
}

void GroupSignals::Stop() {
  if (input_ >= 0) close(std::exchange(input_, -1));
  process_ = 0;
}

void GroupSignals::Collect() {
  std::ostringstream status;
  status << std::ifstream(absl::StrCat("/proc/", process_, "/status")).rdbuf();
  uint64_t pending = 0;
  RE2::PartialMatch(status.str(), R"(ShdPnd:\s+(\w+))", RE2::Hex(&pending));
  // Several signals may have come at once, and only a new process has none pending.
  unasked_ |= pending;
  if (pending != 0) {
    Stop();
    Start();
  }
}

void GroupSignals::Forget() {
  Collect();
  unasked_ = 0;
}

bool GroupSignals::Got(int signal) {
  // A service manager signals the processes of a job one after another.
  absl::SleepFor(absl::Milliseconds(10));
  Collect();
  const uint64_t bit = uint64_t{1} << (signal - 1);
  return (std::exchange(unasked_, unasked_ & ~bit) & bit) != 0;
}

}  // namespace autotune::run
