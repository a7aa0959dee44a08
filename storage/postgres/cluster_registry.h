// Tracks the cluster's live daemons and their devices. Errors are postgres::Connection's.

#ifndef STORAGE_POSTGRES_CLUSTER_REGISTRY_H_
#define STORAGE_POSTGRES_CLUSTER_REGISTRY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/v1/admin.pb.h"
#include "storage/postgres/postgres.h"

namespace autotune::cluster {

// Says that the daemon will be alive for `lease`, and clears away what long-dead daemons left.
absl::Status Heartbeat(postgres::Connection& connection, const v1::DaemonStats& stats,
                       absl::Duration lease);
absl::Status Leave(postgres::Connection& connection, const std::string& daemon);

// Returns the kinds of healthy device that the other daemons measure on.
absl::StatusOr<std::vector<v1::Device>> LiveDevices(postgres::Connection& connection,
                                                    const std::string& daemon);
// Notes devices, real or described, for good: jobs may wait for them while none is alive.
absl::Status Introduce(postgres::Connection& connection, const std::vector<v1::Device>& devices);
absl::StatusOr<std::vector<v1::Device>> KnownDevices(postgres::Connection& connection);

// Returns the statistics of the other live daemons, as of their last heartbeats.
absl::StatusOr<std::vector<v1::DaemonStats>> LiveDaemons(postgres::Connection& connection,
                                                         const std::string& daemon);

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_CLUSTER_REGISTRY_H_
