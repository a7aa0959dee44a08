#ifndef SERVER_JOBS_CLUSTER_QUEUE_H_
#define SERVER_JOBS_CLUSTER_QUEUE_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "server/jobs/local_queue.h"
#include "storage/postgres/cluster_link.h"
#include "storage/sqlite/store.h"

namespace autotune {

// The queue in PostgreSQL, which all of a cluster's daemons stream and take from. While that cannot
// be reached, it is the daemon's own queue.
class ClusterQueue : public JobQueue {
 public:
  ClusterQueue(Scheduler& scheduler, ClusterLink& link, Store& store)
      : scheduler_(scheduler), link_(link), store_(store) {}

  std::optional<StartedJob> Start(const std::string& name, const std::vector<v1::Device>& devices,
                                  Takes takes) override;
  void Finish(const StartedJob& started, absl::StatusOr<Tuned> outcome) override;
  void PutBack(const StartedJob& started) override;
  absl::StatusOr<int64_t> Cancel(const v1::CancelRequest& request) override;
  v1::ListJobsResponse List(int limit) override;
  QueueLengths Lengths() override;

  // The rest is for the one thread that keeps the daemon in step with the cluster.

  // Tells the cluster of up to `limit` changes in what this daemon's callers want. Returns whether
  // there may be more.
  absl::StatusOr<bool> Publish(postgres::Connection& connection, size_t limit);
  // Passes on the progress and the outcomes of the jobs that they want.
  absl::Status Follow(postgres::Connection& connection);
  // For the jobs that run here. It also learns which of them are cancelled.
  absl::Status RenewLeases(postgres::Connection& connection);

 private:
  Scheduler& scheduler_;
  ClusterLink& link_;
  Store& store_;
  LocalQueue own_{scheduler_};
  // The cluster's job that this daemon's callers have joined, for each key that they want.
  absl::flat_hash_map<ResultKey, int64_t> job_ids_;
  // The cluster may hold outcomes that this daemon has to acknowledge.
  bool had_jobs_ = true;
};

}  // namespace autotune

#endif  // SERVER_JOBS_CLUSTER_QUEUE_H_
