#include "autotune/supervisor/process.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <thread>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/problem/device.h"
#include "autotune/supervisor/memory_guard.h"

namespace autotune {
namespace {

constexpr absl::Duration kWatchPeriod = absl::Milliseconds(50);

absl::Status ShuttingDown() { return absl::CancelledError("the daemon is shutting down"); }

}  // namespace

Variables WorkerEnvironment(const std::string& library_path) {
  constexpr std::array kPassed = {"PATH=",
                                  "HOME=",
                                  "TMPDIR=",
                                  "XDG_CACHE_HOME=",
                                  "LD_",
                                  "GLIBC_TUNABLES=",
                                  "CUDA_",
                                  "CUDNN_",
                                  "CUBLAS",
                                  "NVIDIA_",
                                  "OMP_",
                                  "GOMP_",
                                  "DNNL_",
                                  "ONEDNN_",
                                  "ASAN_",
                                  "LSAN_",
                                  "TSAN_",
                                  "UBSAN_",
                                  "AUTOTUNE_SOURCE_DIR="};
  Variables environment;
  std::string path = library_path;
  for (char** next = environ; *next != nullptr; ++next) {
    absl::string_view entry = *next;
    if (absl::ConsumePrefix(&entry, "LD_LIBRARY_PATH=")) {
      absl::StrAppend(&path, path.empty() || entry.empty() ? "" : ":", entry);
    } else if (std::ranges::any_of(
                   kPassed, [&](const char* start) { return absl::StartsWith(entry, start); })) {
      environment.emplace_back(entry);
    }
  }
  if (!path.empty()) environment.push_back("LD_LIBRARY_PATH=" + path);
  return environment;
}

std::string SiblingProgram(const std::string& name) {
  std::error_code ignored;
  return std::filesystem::read_symlink("/proc/self/exe", ignored).replace_filename(name);
}

WorkerProcess::WorkerProcess(Command command, Variables environment)
    : command_(std::move(command)), environment_(std::move(environment)) {}

absl::StatusOr<v1::Device> WorkerProcess::Describe(absl::Duration timeout) {
  wire::Request request;
  request.mutable_describe();
  ASSIGN_OR_RETURN(const wire::Reply reply, Ask(request, timeout));
  uuid_ = reply.uuid();
  return reply.device();
}

void WorkerProcess::Expect(const v1::Device& device, absl::Duration timeout) {
  expected_ = device;
  start_timeout_ = timeout;
}

absl::Status WorkerProcess::Vouch() {
  if (!expected_) return absl::OkStatus();
  const v1::Device& expected = *expected_;
  const absl::StatusOr<v1::Device> found = Describe(start_timeout_);
  const auto version = [](const v1::Library& library) { return library.version(); };
  if (found.ok() && ModelOf(*found) == ModelOf(expected) &&
      std::ranges::equal(found->libraries(), expected.libraries(), {}, version, version)) {
    return absl::OkStatus();
  }
  Stop();
  if (!found.ok()) return found.status();
  return absl::FailedPreconditionError("its device or libraries have changed; restart the daemon");
}

absl::Status WorkerProcess::Start() {
  if (pid_ != 0) return absl::OkStatus();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::UnavailableError(absl::StrCat("cannot make a socket: ", std::strerror(errno)));
  }
  auto channel = std::make_unique<Channel>(ends[0]);
  const absl::StatusOr<pid_t> pid =
      Spawn(command_, environment_, {{ends[1], kWorkerFd}, {STDERR_FILENO, STDOUT_FILENO}});
  close(ends[1]);
  ASSIGN_OR_RETURN(pid_, pid);
  channel_ = std::move(channel);
  return Vouch();
}

bool WorkerProcess::Running() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) {
    pid_ = 0;
    channel_.reset();
  }
  return pid_ != 0;
}

absl::Status WorkerProcess::Send(const wire::Request& request) {
  if (cancelled_) return ShuttingDown();
  RETURN_IF_ERROR(Start());
  channel_->Send(request).IgnoreError();
  return absl::OkStatus();
}

absl::StatusOr<wire::Reply> WorkerProcess::Receive(absl::Time deadline) {
  for (wire::Reply reply; !cancelled_;) {
    if (SteadyNow() >= next_memory_check_) {
      next_memory_check_ = SteadyNow() + kWatchPeriod;
      if (EndangersGroup(pid_)) {
        Stop();
        return absl::AbortedError("the worker was ended: its container was running out of memory");
      }
    }
    absl::Status status = channel_->Receive(reply, std::min(deadline, SteadyNow() + kWatchPeriod));
    if (status.ok()) {
      if (reply.exiting()) Stop();
      return reply;
    }
    if (!absl::IsDeadlineExceeded(status)) return absl::AbortedError("the worker " + Stop());
    if (SteadyNow() >= deadline) return status;
  }
  return ShuttingDown();
}

absl::StatusOr<wire::Reply> WorkerProcess::Call(const wire::Request& request,
                                                absl::Duration timeout) {
  RETURN_IF_ERROR(Send(request));
  absl::StatusOr<wire::Reply> reply = Receive(SteadyNow() + timeout);
  if (!reply.ok()) Stop();
  if (!absl::IsDeadlineExceeded(reply.status())) return reply;
  return absl::DeadlineExceededError(
      absl::StrCat("the worker gave no reply in ",
                   absl::FormatDuration(absl::Ceil(timeout, absl::Milliseconds(100)))));
}

absl::StatusOr<wire::Reply> WorkerProcess::Ask(const wire::Request& request,
                                               absl::Duration timeout) {
  ASSIGN_OR_RETURN(wire::Reply reply, Call(request, timeout));
  RETURN_IF_ERROR(ErrorOf(reply));
  return reply;
}

std::string WorkerProcess::Stop() {
  const pid_t pid = std::exchange(pid_, 0);
  if (pid == 0) return "was not running";
  kill(pid, SIGKILL);
  channel_.reset();
  int status = 0;
  const absl::Time deadline = SteadyNow() + absl::Seconds(10);
  while (waitpid(pid, &status, WNOHANG) == 0) {
    if (SteadyNow() > deadline) {
      // A process stuck in the GPU driver cannot be killed until the driver lets go.
      std::thread([pid] { waitpid(pid, nullptr, 0); }).detach();
      return "is stuck in the kernel";
    }
    absl::SleepFor(absl::Milliseconds(1));
  }
  if (WIFEXITED(status)) return absl::StrCat("exited with status ", WEXITSTATUS(status));
  return absl::StrCat("was ended by signal ", WTERMSIG(status), " (", strsignal(WTERMSIG(status)),
                      ")");
}

}  // namespace autotune
