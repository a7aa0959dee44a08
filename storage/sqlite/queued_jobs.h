// Keeps jobs over a restart, in the store's table `queue`. Errors are Database's.
#ifndef STORAGE_SQLITE_QUEUED_JOBS_H_
#define STORAGE_SQLITE_QUEUED_JOBS_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/records/jobs.h"
#include "storage/sqlite/database.h"

namespace autotune {

// A key may have one job on each shelf.
enum class Shelf : uint8_t {
  kBackground,
  // These jobs wait for a quiet device.
  kHeld,
};

// Of two jobs for one key the later stays, unless they are background work and the earlier is
// fuller.
absl::Status SaveJobs(Database& database, Shelf shelf, const std::vector<v1::Job>& jobs);
absl::Status ForgetJobs(Database& database, Shelf shelf, const std::vector<ResultKey>& keys);
// Gives `take` the jobs in the order in which they were first saved.
absl::Status LoadJobs(Database& database, Shelf shelf,
                      const std::function<void(const v1::Job&)>& take);

}  // namespace autotune

#endif  // STORAGE_SQLITE_QUEUED_JOBS_H_
