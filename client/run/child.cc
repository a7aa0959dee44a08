#include "client/run/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <thread>

#include "autotune/base/text.h"
#include "client/run/group_signals.h"

namespace autotune::run {
namespace {

constexpr std::array kEndingSignals = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};

std::vector<char*> PointersTo(const std::vector<std::string>& words) {
  std::vector<char*> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string& word : words) pointers.push_back(const_cast<char*>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> EnvironmentWith(const Environment& added) {
  std::vector<std::string> variables;
  for (char** each = environ; *each != nullptr; ++each) {
    if (!added.contains({*each, std::strcspn(*each, "=")})) variables.emplace_back(*each);
  }
  for (const auto& [name, value] : added) variables.emplace_back(name).append("=").append(value);
  return variables;
}

bool IsPending(int number) {
  sigset_t pending;
  return sigpending(&pending) == 0 && sigismember(&pending, number) == 1;
}

// Raises a signal that is blocked, and blocks it again.
void RaiseOnce(int number) {
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, number);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  raise(number);
  pthread_sigmask(SIG_BLOCK, &only, nullptr);
}

}  // namespace

Child::Child(std::vector<std::string> command) : command_(std::move(command)) {
  sigemptyset(&held_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGABRT, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM,
                           SIGTERM, SIGCHLD, SIGWINCH, SIGXCPU, SIGPWR, SIGTSTP, SIGCONT}) {
    sigaddset(&held_, number);
  }
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) sigaddset(&held_, number);
  pthread_sigmask(SIG_BLOCK, &held_, &mask_);
  // If SIGCHLD were ignored, there would be no status to wait for.
  const struct sigaction standard{};
  sigaction(SIGCHLD, &standard, &on_child_);
  // Under `ulimit -f`, a write of ours should fail and no more.
  struct sigaction ignore{};
  ignore.sa_handler = SIG_IGN;
  sigaction(SIGXFSZ, &ignore, &on_file_too_large_);
}

void Child::Execute(char* const* arguments, char* const* environment) const {
  sigaction(SIGCHLD, &on_child_, nullptr);
  sigaction(SIGXFSZ, &on_file_too_large_, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_, nullptr);
  execvpe(arguments[0], arguments, environment);
  const int error = errno;
  dprintf(STDERR_FILENO, "autotuned: %s: %s\n", Printable(command_[0]).c_str(),
          std::strerror(error));
  _exit(error == ENOENT ? 127 : 126);
}

void Child::Replace() const { Execute(PointersTo(command_).data(), environ); }

int Child::Run(const Environment& added, const std::function<void()>& on_interrupt) const {
  const std::vector<std::string> variables = EnvironmentWith(added);
  const std::vector<char*> environment = PointersTo(variables);
  const std::vector<char*> arguments = PointersTo(command_);
  const pid_t parent = getpid();
  GroupSignals group_signals;
  const pid_t child = fork();
  if (child < 0) Replace();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent) _exit(126);
    Execute(arguments.data(), environment.data());
  }
  for (siginfo_t signal{};;) {
    if (constexpr timespec kQuiet = {1, 0}; sigtimedwait(&held_, &signal, &kQuiet) < 0) {
      if (errno == EAGAIN) group_signals.Forget();
      continue;
    }
    if (signal.si_signo == SIGCHLD) {
      // As a container's first process, this one inherits orphans.
      int status = 0;
      for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
        if (ended == child) return status;
      }
      continue;
    }
    // A terminal signals the program itself, apart from a hang-up, which goes to a session's
    // leader alone. So does a program that signals its own group.
    const bool from_kernel = signal.si_code > 0;
    const bool to_group = group_signals.Got(signal.si_signo) && getpgid(child) == getpgrp();
    // To stop now would discard a SIGCONT that has come meanwhile.
    if (signal.si_signo == SIGTSTP && IsPending(SIGCONT)) continue;
    if (from_kernel ? signal.si_signo == SIGHUP && getsid(0) == parent
                    : signal.si_pid != parent && signal.si_pid != child && !to_group) {
      kill(child, signal.si_signo);
    }
    if (std::ranges::count(kEndingSignals, signal.si_signo) > 0) on_interrupt();
    // A shell waits for this process to stop.
    if (signal.si_signo == SIGTSTP) RaiseOnce(SIGTSTP);
  }
}

void EndOnSignal(int wait_status) {
  sigset_t ending;
  sigemptyset(&ending);
  for (const int number : kEndingSignals) sigaddset(&ending, number);
  // Pending signals are dropped. They were meant for the program, and may be what ended it.
  for (const timespec at_once{}; sigtimedwait(&ending, nullptr, &at_once) > 0;) {
  }
  std::thread([ending, wait_status] {
    int number = 0;
    sigwait(&ending, &number);
    EndAs(wait_status);
  }).detach();
}

void EndAs(int wait_status) {
  std::fflush(nullptr);
  if (WIFEXITED(wait_status)) _exit(WEXITSTATUS(wait_status));
  const int number = WTERMSIG(wait_status);
  // A core dump of this process would overwrite the program's.
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(number, SIG_DFL);
  RaiseOnce(number);
  _exit(128 + number);
}

}  // namespace autotune::run
