// Keeps the scheduler's background work on disk, so that it survives a restart. Errors are the
// store's. Thread-safe.
#ifndef SERVER_JOBS_BACKGROUND_JOBS_H_
#define SERVER_JOBS_BACKGROUND_JOBS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "autotune/base/mutex.h"
#include "server/jobs/scheduler.h"
#include "storage/sqlite/database.h"

namespace autotune {

class BackgroundJobs {
 public:
  BackgroundJobs(Database& database, Scheduler& scheduler)
      : database_(database), scheduler_(scheduler) {}

  // Submits the jobs and saves those that are accepted. Returns the scheduler's status for each.
  absl::StatusOr<std::vector<absl::Status>> Add(const std::vector<v1::Job>& jobs);
  // Submits what an earlier run left, as far as the queue has room.
  absl::Status Restore();
  // Forgets the jobs that have ended. If a crash comes first, such a job finds its result stored.
  absl::Status Sweep();

 private:
  Database& database_;
  Scheduler& scheduler_;
  // Keeps the table in step with the scheduler: without it, a sweep could forget a job that has
  // just been added again.
  Mutex mutex_;
};

}  // namespace autotune

#endif  // SERVER_JOBS_BACKGROUND_JOBS_H_
