// A user's program, run so that nobody can tell that it has a parent of ours.

#ifndef CLIENT_RUN_CHILD_H_
#define CLIENT_RUN_CHILD_H_

#include <csignal>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace autotune::run {

using Environment = std::map<std::string, std::string>;

// Make it before any thread starts: it holds back the signals that it will pass on.
class Child {
 public:
  explicit Child(std::vector<std::string> command);

  // Becomes the program. As in a shell, the status is 127 if there is none, and 126 if it cannot
  // be run.
  [[noreturn]] void Replace() const;

  // Runs the program with these variables added, and returns its status as waitpid gives it. The
  // program is killed if this process is. `on_interrupt` is called for each signal that asks the
  // program to end.
  int Run(const Environment& added, const std::function<void()>& on_interrupt) const;

 private:
  [[noreturn]] void Execute(char* const* arguments, char* const* environment) const;

  std::vector<std::string> command_;
  sigset_t held_{};
  // As they were at the start.
  sigset_t mask_{};
  struct sigaction on_child_{};
  struct sigaction on_file_too_large_{};
};

// For the time after Child::Run. A signal that would have ended the program then calls EndAs.
void EndOnSignal(int wait_status);

// With the same exit status, or by the same signal.
[[noreturn]] void EndAs(int wait_status);

}  // namespace autotune::run

#endif  // CLIENT_RUN_CHILD_H_
