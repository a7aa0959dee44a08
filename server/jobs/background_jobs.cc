#include "server/jobs/background_jobs.h"

#include "autotune/base/status.h"
#include "storage/sqlite/queued_jobs.h"

namespace autotune {

absl::StatusOr<std::vector<absl::Status>> BackgroundJobs::Add(const std::vector<v1::Job>& jobs) {
  std::vector<absl::Status> verdicts;
  if (jobs.empty()) return verdicts;
  std::vector<v1::Job> accepted;
  const MutexLock lock(mutex_);
  for (const v1::Job& job : jobs) {
    if (verdicts.emplace_back(scheduler_.Submit(job, nullptr, 0)).ok()) accepted.push_back(job);
  }
  RETURN_IF_ERROR(SaveJobs(database_, Shelf::kBackground, accepted));
  return verdicts;
}

absl::Status BackgroundJobs::Restore() {
  return LoadJobs(database_, Shelf::kBackground,
                  [&](const v1::Job& job) { scheduler_.Submit(job, nullptr, 0).IgnoreError(); });
}

absl::Status BackgroundJobs::Sweep() {
  const MutexLock lock(mutex_);
  return ForgetJobs(database_, Shelf::kBackground, scheduler_.TakeEndedBackground());
}

}  // namespace autotune
