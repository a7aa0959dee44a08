// Runs a user's program, and passes its signals and exit status through as if it ran alone. Make
// the Child before any thread starts, since its constructor blocks the signals that it passes on.

#ifndef CLIENT_RUN_CHILD_H_
#define CLIENT_RUN_CHILD_H_

#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace autotune::run {

using Environment = std::map<std::string, std::string>;

class Child {
 public:
  explicit Child(std::vector<std::string> command);

  // Replaces this process with the program. As in a shell, the exit status is 127 if the program is
  // not found, and 126 if it cannot be run.
  [[noreturn]] void Replace() const;

  // Runs the program with these variables added, and returns its status as waitpid gives it. The
  // program is killed if this process is. `on_interrupt` is called for each signal that asks the
  // program to end.
  int Run(const Environment& added, const std::function<void()>& on_interrupt) const;

 private:
  [[noreturn]] void Execute(char* const* arguments, char* const* environment) const;

  std::vector<std::string> command_;
  sigset_t held_{};
  // These hold the signal mask and the actions from before the constructor, for the program.
  sigset_t mask_{};
  struct sigaction on_child_{};
  struct sigaction on_file_too_large_{};
};

// Call this after Child::Run. From then on, SIGHUP, SIGINT, SIGQUIT or SIGTERM calls EndAs.
void EndOnSignal(int wait_status);

// Ends this process as the program ended: with the same exit status, or by the same signal.
[[noreturn]] void EndAs(int wait_status);

}  // namespace autotune::run

#endif  // CLIENT_RUN_CHILD_H_
