// Keeps a daemon in step with its cluster, on a thread of its own. It offers the daemon's records,
// copies the log, publishes and watches jobs, renews leases, and reconnects after an outage.
#ifndef SERVER_CLUSTER_CLUSTER_SYNC_H_
#define SERVER_CLUSTER_CLUSTER_SYNC_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <thread>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "server/cluster/use_sync.h"
#include "server/devices/fleet.h"
#include "server/jobs/cluster_queue.h"

namespace autotune {

class ClusterSync {
 public:
  ClusterSync(ClusterLink& link, Store& store, Fleet& fleet, Scheduler& scheduler,
              ClusterQueue& queue, std::function<v1::DaemonStats()> own_stats)
      : link_(link),
        store_(store),
        fleet_(fleet),
        scheduler_(scheduler),
        queue_(queue),
        own_stats_(std::move(own_stats)) {}

  // Starts the thread, which retries while PostgreSQL is down. Only a newer format is an error.
  absl::Status Start();

 private:
  void Loop(const std::stop_token& stop);
  // Does a bounded amount of each kind of work, so that none starves the leases.
  absl::Status Step();
  absl::Status Connect();
  void Disconnect(const absl::Status& why);
  absl::Status CopyLog();
  absl::Status OfferRecords();
  absl::Status Beat();
  // Looks for the changes whose notification was missed, and for those that have none.
  absl::Status Poll();

  ClusterLink& link_;
  Store& store_;
  Fleet& fleet_;
  Scheduler& scheduler_;
  ClusterQueue& queue_;
  const std::function<v1::DaemonStats()> own_stats_;
  std::unique_ptr<postgres::Connection> connection_;
  Store::Position position_;
  std::optional<UseSync> uses_;
  std::string store_id_;
  int64_t seen_repairs_ = 0;
  // True once this release has tried the rows that an earlier one skipped.
  bool retried_skipped_ = false;
  // This daemon has offered its own copy for these damaged rows.
  std::set<int64_t> answered_damage_;
  // True once the cluster has been told that the log is copied and every record is offered.
  bool caught_up_ = false;
  bool log_has_more_ = false;
  bool may_have_unshared_ = false;
  bool busy_ = false;
  absl::Time next_beat_;
  absl::Time next_poll_;
  absl::Time next_uses_;
  absl::Time next_progress_;
  absl::Time next_warning_;
  absl::Time last_contact_;
  absl::Status last_error_;
  bool knows_devices_ = false;
  std::jthread thread_;
};

}  // namespace autotune

#endif  // SERVER_CLUSTER_CLUSTER_SYNC_H_
