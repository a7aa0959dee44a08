// Tells a signal that was sent to the whole process group from one sent to this process alone.
#ifndef CLIENT_RUN_GROUP_SIGNALS_H_
#define CLIENT_RUN_GROUP_SIGNALS_H_

#include <sys/types.h>

#include <cstdint>

namespace autotune::run {

// A signal does not say whom it was sent to. So this class keeps an idle helper process in the
// group, which inherits the blocked signals of the thread that made it, and leaves them pending.
class GroupSignals {
 public:
  GroupSignals() { Start(); }
  GroupSignals(const GroupSignals&) = delete;
  GroupSignals& operator=(const GroupSignals&) = delete;
  ~GroupSignals() { Stop(); }

  // Returns whether the signal has reached the helper since the last call for that signal. It
  // returns false if the helper could not be started.
  bool Got(int signal);
  // Discards the helper's signals. If this process got none, they were not sent to the group.
  void Forget();

 private:
  void Start();
  void Stop();
  void Collect();

  pid_t process_ = 0;
  // The helper ends when this pipe is closed.
  int input_ = -1;
  uint64_t unasked_ = 0;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_GROUP_SIGNALS_H_
