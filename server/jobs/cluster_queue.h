// ClusterQueue is the job queue in PostgreSQL, which all of a cluster's daemons add to and take
// from. While PostgreSQL cannot be reached, it falls back on the daemon's own queue.
#ifndef SERVER_JOBS_CLUSTER_QUEUE_H_
#define SERVER_JOBS_CLUSTER_QUEUE_H_

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "server/jobs/local_queue.h"
#include "storage/postgres/cluster_link.h"
#include "storage/sqlite/store.h"

namespace autotune {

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

  // The methods below are for the one thread that keeps the daemon in step with the cluster.

  // Tells the cluster of up to `limit` changes in what this daemon's callers want. Returns whether
  // there may be more.
  absl::StatusOr<bool> Publish(postgres::Connection& connection, size_t limit);
  // Passes on the progress and the outcomes of the jobs that this daemon's callers want.
  absl::Status Follow(postgres::Connection& connection);
  // Renews the leases of the jobs that run here, and learns which of them are cancelled.
  absl::Status RenewLeases(postgres::Connection& connection);

 private:
  Scheduler& scheduler_;
  ClusterLink& link_;
  Store& store_;
  LocalQueue own_{scheduler_};
  // Maps each key that this daemon's callers want to the cluster's job that they have joined.
  absl::flat_hash_map<ResultKey, int64_t> job_ids_;
  // The cluster may hold outcomes that this daemon has to acknowledge.
  bool had_jobs_ = true;
};

}  // namespace autotune

#endif  // SERVER_JOBS_CLUSTER_QUEUE_H_
