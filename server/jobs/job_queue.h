#ifndef SERVER_JOBS_JOB_QUEUE_H_
#define SERVER_JOBS_JOB_QUEUE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/records/jobs.h"
#include "server/jobs/mailbox.h"

namespace autotune {

// A job that one device has taken.
struct StartedJob {
  v1::Job job;
  std::string holder;
  // Its id in a cluster's queue; 0 if it came from the daemon's own.
  int64_t claim = 0;
  // 1, and more if earlier holders died.
  int64_t attempt = 1;
};

// Where devices get their jobs, and what operators see of them: one daemon's queue, or a cluster's.
// Either is fed by the requests in the daemon's Scheduler, and answers them there. Thread-safe.
class JobQueue {
 public:
  virtual ~JobQueue() = default;

  // The next job for one of `devices`, which are the library versions of the device `name`.
  virtual std::optional<StartedJob> Start(const std::string& name,
                                          const std::vector<v1::Device>& devices, Takes takes) = 0;
  // Each started job gets one of these two.
  virtual void Finish(const StartedJob& started, absl::StatusOr<Tuned> outcome) = 0;
  virtual void PutBack(const StartedJob& started) = 0;

  // Returns how many. A running job ends at its next measurement.
  virtual absl::StatusOr<int64_t> Cancel(const v1::CancelRequest& request) = 0;

  // The running jobs, then the queued ones in their order.
  virtual v1::ListJobsResponse List(int limit) = 0;
  virtual QueueLengths Lengths() = 0;
};

}  // namespace autotune

#endif  // SERVER_JOBS_JOB_QUEUE_H_
