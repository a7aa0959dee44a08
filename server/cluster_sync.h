#ifndef SERVER_CLUSTER_SYNC_H_
#define SERVER_CLUSTER_SYNC_H_

#include <cstdint>
#include <memory>
#include <thread>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/node.h"

namespace autotune {

// Keeps a daemon in step with its cluster, on a thread of its own: offers its records, copies the
// log, publishes and watches its jobs, renews its leases, and reconnects after an outage.
class ClusterSync {
 public:
  explicit ClusterSync(Node& node) : node_(node) {}

  // It goes on trying if PostgreSQL is down. The one error is a cluster of a newer format.
  absl::Status Start();

 private:
  void Loop(const std::stop_token& stop);
  // A bounded amount of each kind of work, so that none starves the leases.
  absl::Status Step();
  absl::Status Connect();
  void Disconnect(const absl::Status& why);
  absl::Status ExchangeRecords();
  absl::Status FollowJobs();
  absl::Status RenewLeases();
  absl::Status Publish(const std::vector<Demand>& demands);
  absl::Status Beat();

  Node& node_;
  std::unique_ptr<postgres::Connection> connection_;
  int64_t cursor_ = 0;
  bool log_has_more_ = false;
  bool may_have_unshared_ = false;
  bool busy_ = false;
  bool had_jobs_ = true;
  absl::Time next_beat_;
  absl::Time next_progress_;
  absl::Time last_contact_;
  absl::Status last_error_;
  // The cluster's job that this daemon's callers have joined, for each key that they want.
  absl::flat_hash_map<ResultKey, int64_t> job_ids_;
  bool knows_devices_ = false;
  std::jthread thread_;
};

}  // namespace autotune

#endif  // SERVER_CLUSTER_SYNC_H_
