#ifndef SERVER_JOBS_LOCAL_QUEUE_H_
#define SERVER_JOBS_LOCAL_QUEUE_H_

#include "server/jobs/job_queue.h"
#include "server/jobs/scheduler.h"

namespace autotune {

// Gives the daemon's own requests to its own devices.
class LocalQueue : public JobQueue {
 public:
  explicit LocalQueue(Scheduler& scheduler) : scheduler_(scheduler) {}

  std::optional<StartedJob> Start(const std::string& name, const std::vector<v1::Device>& devices,
                                  Takes takes) override;
  void Finish(const StartedJob& started, absl::StatusOr<Tuned> outcome) override {
    scheduler_.Finish(started.job, std::move(outcome));
  }
  void PutBack(const StartedJob& started) override { scheduler_.Release(KeyOf(started.job)); }
  absl::StatusOr<int64_t> Cancel(const v1::CancelRequest& request) override {
    return scheduler_.Cancel(request);
  }
  v1::ListJobsResponse List(int limit) override { return scheduler_.List(limit); }
  QueueLengths Lengths() override { return scheduler_.Lengths(); }

 private:
  Scheduler& scheduler_;
};

}  // namespace autotune

#endif  // SERVER_JOBS_LOCAL_QUEUE_H_
