#ifndef SERVER_JOBS_MAILBOX_H_
#define SERVER_JOBS_MAILBOX_H_

#include <functional>
#include <memory>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// Holds the outcome of a job.
struct Tuned {
  // An error here concerns this problem alone.
  absl::StatusOr<v1::TuningResult> result;
  // This is false if the store had the result by the time that the job started.
  bool measured = true;
};

// Holds one caller's unread events. Posting never blocks, so a slow caller holds up nobody.
// Thread-safe.
class Mailbox {
 public:
  // An error in place of `Tuned` is the daemon's: storage has failed, or it is shutting down.
  using Finish = std::shared_ptr<const absl::StatusOr<Tuned>>;
  struct Event {
    int index;
    std::variant<v1::Progress, Finish> what;
  };

  // `posted` is called after each event, and must not block.
  explicit Mailbox(std::function<void()> posted = nullptr) : posted_(std::move(posted)) {}

  // Progress replaces unread progress of the same index.
  void Post(Event event) {
    {
      const MutexLock lock(mutex_);
      std::erase_if(events_, [&](const Event& unread) {
        return unread.index == event.index && std::holds_alternative<v1::Progress>(unread.what);
      });
      events_.push_back(std::move(event));
    }
    if (posted_) posted_();
  }

  std::vector<Event> Take() {
    const MutexLock lock(mutex_);
    return std::exchange(events_, {});
  }

 private:
  const std::function<void()> posted_;
  Mutex mutex_;
  std::vector<Event> events_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_JOBS_MAILBOX_H_
