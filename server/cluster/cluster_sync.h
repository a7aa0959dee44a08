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

// Keeps a daemon in step with its cluster, on a thread of its own: offers its records, copies the
// log, publishes and watches its jobs, renews its leases, and reconnects after an outage.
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

  // It goes on trying if PostgreSQL is down. The one error is a cluster of a newer format.
  absl::Status Start();

 private:
  void Loop(const std::stop_token& stop);
  // A bounded amount of each kind of work, so that none starves the leases.
  absl::Status Step();
  absl::Status Connect();
  void Disconnect(const absl::Status& why);
  absl::Status CopyLog();
  absl::Status OfferRecords();
  absl::Status Beat();
  // Looks for all that a notification should have told, and for what none tells.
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
  // This release has tried the rows that an earlier one skipped.
  bool retried_skipped_ = false;
  // The damaged rows that this daemon has offered its copy for.
  std::set<int64_t> answered_damage_;
  // The log is copied and all is offered, as the cluster has been told.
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
