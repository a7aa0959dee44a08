// Scheduler keeps the jobs that were asked of this daemon or run on it: one for each key, however
// many callers ask. Jobs that a caller waits for go first, and callers take turns. It runs nothing.
// Thread-safe.
//
//   RETURN_IF_ERROR(scheduler.Submit(job, &mailbox, /*index=*/0));
//   if (auto next = scheduler.Take("cuda:0", serves))  // A device's thread does this.
//     scheduler.Finish(*next, measurer.Run(device, *next));
//   scheduler.Leave(&mailbox);  // Call this before the mailbox is destroyed.
#ifndef SERVER_JOBS_SCHEDULER_H_
#define SERVER_JOBS_SCHEDULER_H_

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "autotune/records/jobs.h"
#include "server/jobs/mailbox.h"

namespace autotune {

class Scheduler {
 public:
  // In a cluster, the scheduler's job ids start here, above those of the cluster's queue.
  static constexpr int64_t kFirstIdInCluster = 1'000'000'000'000;

  // Background work gets nine tenths of `max_jobs`, so that it cannot shut callers out.
  Scheduler(size_t max_jobs, bool clustered)
      : max_jobs_(max_jobs), clustered_(clustered), next_id_(clustered ? kFirstIdInCluster : 1) {}

  // Queues the job. `mailbox` gets one Finish for `index`, and a null one makes it background work.
  // Returns RESOURCE_EXHAUSTED if the queue is full, and UNAVAILABLE after Stop.
  absl::Status Submit(const v1::Job& job, Mailbox* mailbox, int index);
  // Stops posting to `mailbox`, and drops the queued jobs that nobody else wants.
  void Leave(const Mailbox* mailbox);

  // Starts the next job that `serves` accepts.
  std::optional<v1::Job> Take(const std::string& runner,
                              const std::function<bool(const ResultKey&)>& serves,
                              Takes takes = Takes::kAll);
  // Starts a job claimed from the cluster. Returns false if it is running here already.
  bool Start(const v1::Job& job, const std::string& runner, int64_t claim);
  void Report(const ResultKey& key, const v1::Progress& progress);
  bool IsCancelled(const ResultKey& key) const;
  // Puts a started job back in the queue.
  void Release(const ResultKey& key);
  // Answers the job's requests. One that asks for more than `ran` gave stays queued.
  void Finish(const v1::Job& ran, absl::StatusOr<Tuned> outcome);
  // Finishes a job that ran on another daemon. It leaves alone a job that is running here, and the
  // requests that TakeChanges has not seen, which were no part of that job.
  void FinishRemote(const v1::Job& ran, absl::StatusOr<Tuned> outcome);

  // Fails the callers of each queued job for which `obstacle` gives an error.
  void FailStranded(const std::function<absl::Status(const ResultKey&)>& obstacle);
  // Returns how many jobs it cancelled. A running one ends at its next measurement.
  int64_t Cancel(const v1::CancelRequest& request);
  // Starts no more jobs, and fails every waiting caller.
  void Stop();
  bool stopped() const;

  // Blocks an idle runner until there may be new work, or until Stop or the timeout. `seen` is the
  // value that the previous call returned.
  uint64_t AwaitWork(uint64_t seen, absl::Duration timeout);
  void Wake();

  v1::ListJobsResponse List(int limit) const;
  QueueLengths Lengths() const;
  size_t max_jobs() const { return max_jobs_; }
  struct RunningJob {
    v1::JobStatus status;
    // This is the job's id in the cluster's queue, or 0 if it was taken from this scheduler.
    int64_t claim;
  };
  std::vector<RunningJob> Running() const;

  // Returns what callers want for up to `limit` keys that have changed, for the cluster's queue.
  std::vector<Demand> TakeChanges(size_t limit);
  void MarkAllChanged();
  // Returns the keys whose background work has ended since the last call, for the queue on disk.
  std::vector<ResultKey> TakeEndedBackground();

 private:
  // Jobs are ordered by their position, and then by their id.
  using Rank = std::pair<QueuePosition, int64_t>;
  struct Asker {
    // This was the head of the queue when the caller first asked.
    QueuePosition head;
    std::vector<ResultKey> keys;
  };
  struct Request {
    // Only `search` and `replaces` are set.
    v1::Job order;
    Mailbox* mailbox;
    int index;
    int64_t position;
    QueuePosition place;
    // True once the cluster has been told of this request.
    bool published = false;
  };
  struct Job {
    int64_t id = 0;
    // The v1::Job is kept as bytes, which take a tenth of the memory.
    std::string encoded;
    std::vector<Request> requests;
    int64_t queued_at_unix_s = 0;
    std::optional<Rank> rank;
    std::string runner;
    int64_t claim = 0;
    bool cancelled = false;
    v1::Progress progress;
    absl::Time reported_at = absl::InfinitePast();
  };
  using Entry = std::map<ResultKey, Job>::iterator;

  Entry FindOrAdd(const ResultKey& key, const v1::Job& job) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  static v1::Job Fullest(const Job& job);
  static v1::JobStatus StatusOf(const Job& job);
  static bool IsBackground(const Job& job);
  // Ranks a job again, or drops it. Call it after any change to the job.
  void Update(Entry entry) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Answers and removes the requests that `ends` accepts.
  void End(Entry entry, absl::StatusOr<Tuned> outcome,
           const std::function<bool(const Request&)>& ends) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Conclude(Entry entry, const v1::Job& ran, absl::StatusOr<Tuned> outcome, bool remote = false)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const size_t max_jobs_;
  const bool clustered_;
  mutable Mutex mutex_;
  std::condition_variable_any work_;
  uint64_t work_count_ ABSL_GUARDED_BY(mutex_) = 1;
  bool stopped_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t next_id_ ABSL_GUARDED_BY(mutex_);
  std::map<ResultKey, Job> jobs_ ABSL_GUARDED_BY(mutex_);
  std::map<Rank, Entry> queued_ ABSL_GUARDED_BY(mutex_);
  std::map<int64_t, Entry> running_ ABSL_GUARDED_BY(mutex_);
  std::map<const Mailbox*, Asker> askers_ ABSL_GUARDED_BY(mutex_);
  // Changes go by rank, so that the cluster hears of waiting callers first, and the rest in order.
  std::map<Rank, ResultKey> changed_ ABSL_GUARDED_BY(mutex_);
  std::vector<ResultKey> ended_background_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_JOBS_SCHEDULER_H_
