#ifndef SERVER_DEVICES_FLEET_H_
#define SERVER_DEVICES_FLEET_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/answer/answers.h"
#include "autotune/base/mutex.h"
#include "server/devices/devices.h"
#include "server/jobs/reservations.h"
#include "storage/postgres/cluster_link.h"
#include "storage/sqlite/store.h"

namespace autotune {

// Whether a key's results are made on such a device.
bool Runs(const v1::Device& device, const ResultKey& key);

// Every device that the daemon knows: its own, the cluster's live and former ones, and the
// store's. Thread-safe.
class Fleet {
 public:
  Fleet(const Devices& own, Store& store, const ClusterLink& link)
      : own_(own), store_(store), link_(link) {}

  const Devices& own() const { return own_; }
  Reservations& reservations() const { return reservations_; }
  std::vector<CatalogEntry> Entries() const;

  // Where the problem's answer for that target is filed. Errors are Problem's and Catalog's.
  absl::StatusOr<ScopedProblem> Ask(const v1::Problem& problem, const v1::Target& target) const;

  // FAILED_PRECONDITION says why no device can measure for the key.
  absl::Status CanMeasure(const ResultKey& key) const;
  // The same for background work, which in a cluster may wait for any device that is known.
  absl::Status CanQueue(const ResultKey& key) const;
  // One of the daemon's own that can list the key's candidates.
  absl::StatusOr<RemoteDevice*> ListerFor(const ResultKey& key) const;

  void SetClusterDevices(std::vector<v1::Device> devices);
  // Those that the cluster has ever had, or has had described.
  void SetKnownDevices(std::vector<v1::Device> devices);

 private:
  void Replace(std::vector<v1::Device>& held, std::vector<v1::Device> devices)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const Devices& own_;
  Store& store_;
  const ClusterLink& link_;
  mutable Reservations reservations_;
  mutable Mutex mutex_;
  std::vector<v1::Device> cluster_ ABSL_GUARDED_BY(mutex_);
  std::vector<v1::Device> known_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_DEVICES_FLEET_H_
