#ifndef AUTOTUNE_SERVER_SCHEDULER_H_
#define AUTOTUNE_SERVER_SCHEDULER_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <thread>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/search/field.h"
#include "server/answers.h"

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
  void Post(Event event);
  // Empty if nothing came in time.
  std::vector<Event> Take(absl::Duration wait);

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<Event> events_;
};

// Runs one job at a time on each device, and one job for each question however many ask it. Jobs
// that a caller waits for go first, and callers take turns. Thread-safe.
class Scheduler {
 public:
  struct Lane {
    std::function<bool(const ResultKey&)> serves;
    std::function<absl::StatusOr<Tuned>(const Question&, const v1::SearchOptions&,
                                        const ProgressCallback&)>
        run;
  };

  Scheduler(std::vector<Lane> lanes, size_t max_jobs);
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // `mailbox` gets one Finish for `index`; null makes it background work. A lane must serve the
  // question. RESOURCE_EXHAUSTED: the queue is full. UNAVAILABLE: after Stop.
  absl::Status Submit(const Question& question, const v1::SearchOptions& search, Mailbox* mailbox,
                      int index);
  // Nothing more is posted to `mailbox`. Queued jobs that nobody else wants are dropped.
  void Leave(const Mailbox* mailbox);
  // Starts no more jobs, and fails every waiting caller.
  void Stop();

 private:
  struct Request {
    v1::SearchOptions search;
    Mailbox* mailbox;
    int index;
  };
  struct Job {
    Question question;
    std::vector<Request> requests;
    bool running = false;
  };
  // One caller's questions, oldest first. Some may have been answered through another caller.
  struct Line {
    const Mailbox* mailbox;
    std::deque<ResultKey> keys;
  };

  void Enqueue(const Mailbox* mailbox, const ResultKey& key);
  Job* TakeFrom(Line& line, const Lane& lane);
  Job* Next(const Lane& lane);
  void Work(const Lane& lane);
  void Finish(Job& job, const v1::SearchOptions& search, absl::StatusOr<Tuned> outcome);

  const std::vector<Lane> lanes_;
  const size_t max_jobs_;
  std::mutex mutex_;
  std::condition_variable changed_;
  bool stopped_ = false;
  std::map<ResultKey, Job> jobs_;
  std::list<Line> callers_;
  Line background_{nullptr};
  std::vector<std::thread> threads_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_SCHEDULER_H_
