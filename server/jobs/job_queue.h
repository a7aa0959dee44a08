// JobQueue gives devices their jobs and shows them to operators. It is one daemon's queue or a
// cluster's. Either gets its requests from the Scheduler, and answers them there. Thread-safe.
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

struct StartedJob {
  v1::Job job;
  std::string holder;
  // This is the job's id in a cluster's queue, or 0 if it came from the daemon's own.
  int64_t claim = 0;
  // Attempts count from 1. There are more if earlier holders died.
  int64_t attempt = 1;
};

class JobQueue {
 public:
  virtual ~JobQueue() = default;

  // Starts the next job for one of `devices`, which are the library versions of the device `name`.
  virtual std::optional<StartedJob> Start(const std::string& name,
                                          const std::vector<v1::Device>& devices, Takes takes) = 0;
  // Call either Finish or PutBack once for each started job.
  virtual void Finish(const StartedJob& started, absl::StatusOr<Tuned> outcome) = 0;
  virtual void PutBack(const StartedJob& started) = 0;

  // Returns how many jobs it cancelled. A running job ends at its next measurement.
  virtual absl::StatusOr<int64_t> Cancel(const v1::CancelRequest& request) = 0;

  // Lists the running jobs, and then the queued ones in their order.
  virtual v1::ListJobsResponse List(int limit) = 0;
  virtual QueueLengths Lengths() = 0;
};

}  // namespace autotune

#endif  // SERVER_JOBS_JOB_QUEUE_H_
