#ifndef SERVER_JOBS_MAILBOX_H_
#define SERVER_JOBS_MAILBOX_H_

#include <condition_variable>
#include <memory>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// What came of a job.
struct Tuned {
  // An error is the problem's own.
  absl::StatusOr<v1::TuningResult> result;
  // False if the store had it by the time that the job started.
  bool measured = true;
};

// Where one caller's events wait. Posting never blocks, so a slow caller holds up nobody.
// Thread-safe.
class Mailbox {
 public:
  // An error in place of `Tuned` is the daemon's: storage has failed, or it is shutting down.
  using Finish = std::shared_ptr<const absl::StatusOr<Tuned>>;
  struct Event {
    int index;
    std::variant<v1::Progress, Finish> what;
  };

  // Progress replaces unread progress of the same index.
  void Post(Event event) {
    const MutexLock lock(mutex_);
    std::erase_if(events_, [&](const Event& unread) {
      return unread.index == event.index && std::holds_alternative<v1::Progress>(unread.what);
    });
    events_.push_back(std::move(event));
    posted_.notify_one();
  }

  // Empty if nothing came in time, and now and then sooner.
  std::vector<Event> Take(absl::Duration wait) {
    const MutexLock lock(mutex_);
    if (events_.empty()) posted_.wait_for(mutex_, absl::ToChronoMilliseconds(wait));
    return std::exchange(events_, {});
  }

 private:
  Mutex mutex_;
  std::condition_variable_any posted_;
  std::vector<Event> events_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_JOBS_MAILBOX_H_
