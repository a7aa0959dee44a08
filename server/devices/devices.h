// Opens the devices that the daemon's flags ask for. The caller owns them.
#ifndef SERVER_DEVICES_DEVICES_H_
#define SERVER_DEVICES_DEVICES_H_

#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/supervisor/remote_device.h"

namespace autotune {

using Devices = std::vector<std::unique_ptr<RemoteDevice>>;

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

// INVALID_ARGUMENT means a wrong flag. Other errors say why a requested device does not work.
absl::StatusOr<Devices> OpenDevices(const DeviceFlags& given);

}  // namespace autotune

#endif  // SERVER_DEVICES_DEVICES_H_
