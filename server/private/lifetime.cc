#include "server/private/lifetime.h"

#include <sched.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <utility>

#include "autotune/base/clock.h"
#include "autotune/base/private_folder.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {

namespace {

// Returns the path that the program had at the first call.
const std::filesystem::path& ProgramPath() {
  std::error_code ignored;
  static const std::filesystem::path kPath =
      std::filesystem::read_symlink("/proc/self/exe", ignored);
  return kPath;
}

}  // namespace

absl::Status BecomePrivateDaemon(const std::string& folder) {
  ProgramPath();
  if (chdir(folder.c_str()) != 0 || daemon(/*nochdir=*/1, /*noclose=*/1) != 0)
    return Invalid(Printable(folder), ": ", std::strerror(errno));
  // The caller may be a rank that is pinned to one core, and the daemon serves the others too.
  cpu_set_t every_core;
  std::memset(&every_core, 0xff, sizeof(every_core));
  sched_setaffinity(0, sizeof(every_core), &every_core);
  ASSIGN_OR_RETURN(FileLock lock, FileLock::Take(kDaemonLock, LOCK_EX, absl::Seconds(20)));
  lock.KeepUntilExit();
  return absl::OkStatus();
}

wire::DaemonDescription DescribeDaemon() {
  wire::DaemonDescription description;
  description.set_version(AUTOTUNE_VERSION);
  std::error_code ignored;
  description.set_uninstalled(
      !std::filesystem::equivalent("/proc/self/exe", ProgramPath(), ignored));
  return description;
}

void EndDaemon() { kill(getpid(), SIGTERM); }

void IdleExit::Check(bool has_running_job, int64_t work_done) {
  absl::StatusOr<FileLock> alone = FileLock::Take(kCallersLock, LOCK_EX, absl::ZeroDuration());
  const bool worked = std::exchange(work_done_, work_done) != work_done;
  if (used_.exchange(false) || worked || has_running_job ||
      absl::IsDeadlineExceeded(alone.status()))
    last_use_ = SteadyNow();
  if (SteadyNow() - last_use_ < after_) return;
  spdlog::info("idle for {}", absl::FormatDuration(after_));
  if (alone.ok()) alone->KeepUntilExit();
  EndDaemon();
}

}  // namespace autotune
