#ifndef SERVER_JOBS_REMEASURER_H_
#define SERVER_JOBS_REMEASURER_H_

#include <functional>
#include <map>
#include <optional>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "server/jobs/scheduler.h"
#include "storage/committer.h"
#include "storage/sqlite/database.h"

namespace autotune {

// Holds a job for each noisy result until its device is quiet, and keeps it on disk meanwhile.
// Errors are the store's. Thread-safe.
class Remeasurer {
 public:
  // A device that looks quiet and spoils this many tunings of a problem is left alone.
  static constexpr int kMostAttempts = 5;

  Remeasurer(Database& database, Committer& committer, Scheduler& scheduler)
      : database_(database), committer_(committer), scheduler_(scheduler) {}

  // Takes up what an earlier run left.
  absl::Status Restore();
  // Call it for each result that this daemon measures. It holds a job if the result is noisy.
  absl::Status Note(const v1::TuningResult& result);

  // Returns the key of a held job that is due and that `serves` accepts.
  std::optional<ResultKey> Due(const std::function<bool(const ResultKey&)>& serves);
  // Queues the held job as background work, unless its result has been replaced or removed.
  absl::Status Release(const ResultKey& key);

 private:
  struct Held {
    v1::Job job;
    absl::Time due = absl::InfinitePast();
  };

  // Makes the disk agree with `held_`.
  absl::Status Save(const ResultKey& key) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Database& database_;
  Committer& committer_;
  Scheduler& scheduler_;
  Mutex mutex_;
  std::map<ResultKey, Held> held_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_JOBS_REMEASURER_H_
