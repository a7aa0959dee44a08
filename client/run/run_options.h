// Holds what the user has asked of a run, and prints the run's notes to the user.
#ifndef CLIENT_RUN_RUN_OPTIONS_H_
#define CLIENT_RUN_RUN_OPTIONS_H_

#include <functional>
#include <optional>
#include <set>
#include <string>

#include "autotune/base/mutex.h"
#include "autotune/v1/service.pb.h"

namespace autotune::run {

struct RunOptions {
  // `report` shows the run under this name.
  std::string name;
  v1::CacheState cache_state = v1::CACHE_COLD;
  v1::Constraints constraints;
  std::string build_id;
  v1::SearchOptions search;
  // If this is false, the run only reads from the daemon.
  bool writes = true;
  std::string address;
  // The daemon is the user's private one.
  bool private_daemon = false;
  // If this is set, the program is held at each miss, for at most this long in all.
  std::optional<double> tuning_budget_s;
  // How long one of the program's own tuners waits for another process. Each has a default.
  std::optional<double> max_wait_s;
};

// Thread-safe.
class Notes {
 public:
  explicit Notes(std::function<void(const std::string&)> print) : print_(std::move(print)) {}

  // Prints the note once, however many processes give cause for it.
  void Say(const std::string& note) {
    const MutexLock lock(mutex_);
    if (said_.insert(note).second) print_(note);
  }

 private:
  const std::function<void(const std::string&)> print_;
  Mutex mutex_;
  std::set<std::string> said_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_RUN_OPTIONS_H_
