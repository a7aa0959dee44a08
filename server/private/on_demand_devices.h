// Opens a private daemon's devices when a caller needs them, with that caller's libraries.
#ifndef SERVER_PRIVATE_ON_DEMAND_DEVICES_H_
#define SERVER_PRIVATE_ON_DEMAND_DEVICES_H_

#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "autotune/v1/private.pb.h"
#include "server/devices/open_devices.h"

namespace autotune {

// Thread-safe.
class OnDemandDevices {
 public:
  // `on_change` is called once `devices` may have gained or lost an entry.
  OnDemandDevices(DeviceFlags flags, Devices& devices, std::function<void()> on_change)
      : flags_(std::move(flags)), devices_(devices), on_change_(std::move(on_change)) {}

  // The errors are those of OpenDevices. A request that has succeeded before starts no worker,
  // unless the libraries have been replaced since.
  absl::StatusOr<wire::OpenDevicesResponse> Open(const wire::OpenDevicesRequest& request);

 private:
  // Holds the time at which each folder of a worker's library path last changed.
  using FolderTimes = std::vector<std::filesystem::file_time_type>;

  static FolderTimes FolderTimesOf(const RemoteDevice& device);
  // pip upgrades a library in place, and the old version's workers could then not start again.
  void RetireReplaced() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const DeviceFlags flags_;
  Devices& devices_;
  const std::function<void()> on_change_;
  Mutex mutex_;
  // The key is the serialized request.
  std::map<std::string, std::vector<RemoteDevice*>> opened_ ABSL_GUARDED_BY(mutex_);
  std::map<const RemoteDevice*, FolderTimes> folder_times_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // SERVER_PRIVATE_ON_DEMAND_DEVICES_H_
