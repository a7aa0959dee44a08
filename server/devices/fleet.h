// Fleet tracks every device that the daemon knows: its own, the cluster's live and former ones, and
// those with results in the store. Thread-safe.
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

// Returns whether `device` has the model, library and version of `key`.
bool Runs(const v1::Device& device, const ResultKey& key);

class Fleet {
 public:
  Fleet(const Devices& own, Store& store, const ClusterLink& link)
      : own_(own), store_(store), link_(link) {}

  std::vector<RemoteDevice*> own() const { return own_.List(); }
  Reservations& reservations() const { return reservations_; }
  std::vector<CatalogEntry> Entries() const;

  // Validates the problem and finds its key for `target`. Errors are Problem's and Catalog's.
  absl::StatusOr<ScopedProblem> Ask(const v1::Problem& problem, const v1::Target& target) const;

  // FAILED_PRECONDITION says why no device can measure for the key.
  absl::Status CanMeasure(const ResultKey& key) const;
  // Is like CanMeasure for background work, which in a cluster may wait for any known device.
  absl::Status CanQueue(const ResultKey& key) const;
  // Returns one of the daemon's own devices that can list the key's candidates.
  absl::StatusOr<RemoteDevice*> ListerFor(const ResultKey& key) const;

  void SetClusterDevices(std::vector<v1::Device> devices);
  // Sets the devices that the cluster has ever had, or that were described to it.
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
