// Starts a first worker on each device that the daemon's flags ask for.
#ifndef SERVER_DEVICES_OPEN_DEVICES_H_
#define SERVER_DEVICES_OPEN_DEVICES_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "server/devices/devices.h"

namespace autotune {

struct DeviceFlags {
  // The value is auto, cuda, cuda:N, cpu or none.
  std::string device;
  // Each target is "h100" or a file.
  std::vector<std::string> targets;
  // Each device gets a worker for each. With none, the workers use the system's libraries.
  std::vector<std::string> library_folders;
  absl::Duration hang_timeout;
  bool ignore_load = false;
};

// Says where and how the workers run.
struct WorkerSetup {
  // Each GPU gets a worker for each. There is at least one.
  std::vector<Variables> environments;
  // A GPU's number depends on the environment, so callers with their own need another name for it.
  bool names_by_uuid = false;
  // If this is set, no other GPU is opened.
  std::string gpu_uuid;
};

// Returns the setup for the flags' library folders, in the daemon's own environment.
absl::StatusOr<WorkerSetup> SetupOf(const DeviceFlags& flags);

// Adds the devices to `devices`, and returns their entries. INVALID_ARGUMENT means a wrong flag.
// Other errors say why a requested device does not work.
absl::StatusOr<std::vector<RemoteDevice*>> OpenDevices(const DeviceFlags& flags,
                                                       const WorkerSetup& setup, Devices& devices);

}  // namespace autotune

#endif  // SERVER_DEVICES_OPEN_DEVICES_H_
