// Implements the calls with which an operator starts and ends jobs. admin.proto has the contracts.
#ifndef SERVER_ADMIN_JOBS_H_
#define SERVER_ADMIN_JOBS_H_

#include "absl/status/statusor.h"
#include "server/devices/fleet.h"
#include "server/jobs/background_jobs.h"
#include "server/jobs/job_queue.h"

namespace autotune {

absl::StatusOr<v1::RetuneResponse> Retune(Store& store, const Fleet& fleet,
                                          BackgroundJobs& background,
                                          const v1::RetuneRequest& request);
absl::StatusOr<v1::CancelResponse> Cancel(JobQueue& queue, BackgroundJobs& background,
                                          const v1::CancelRequest& request);

}  // namespace autotune

#endif  // SERVER_ADMIN_JOBS_H_
