// Tells a signal to the whole process group from one to this process alone.
#ifndef CLIENT_RUN_GROUP_SIGNALS_H_
#define CLIENT_RUN_GROUP_SIGNALS_H_

#include <sys/types.h>

#include <cstdint>

namespace autotune::run {

// A signal does not say whom it was sent to. So an idle process of the group holds back the same
// signals as the thread that made it, and keeps those that reach it pending.
class GroupSignals {
 public:
  GroupSignals() { Start(); }
  GroupSignals(const GroupSignals&) = delete;
  GroupSignals& operator=(const GroupSignals&) = delete;
  ~GroupSignals() { Stop(); }

  // Whether that signal has reached it since it was last asked about that one. False if it could
  // not be started.
  bool Got(int signal);
  // For when no signal has come: whatever has reached it was not for the group.
  void Forget();

 private:
  void Start();
  void Stop();
  void Collect();

  pid_t process_ = 0;
  // It ends when this is closed.
  int input_ = -1;
  uint64_t unasked_ = 0;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_GROUP_SIGNALS_H_
