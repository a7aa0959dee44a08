#include "server/private/on_demand_devices.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/status.h"
#include "autotune/supervisor/cuda_files.h"

namespace autotune {

OnDemandDevices::FolderTimes OnDemandDevices::FolderTimesOf(const RemoteDevice& device) {
  FolderTimes times;
  std::error_code ignored;
  for (const std::string& folder : LibraryFoldersOf(device.environment()))
    times.push_back(std::filesystem::last_write_time(folder, ignored));
  return times;
}

void OnDemandDevices::RetireReplaced() {
  for (const RemoteDevice* device : devices_.List()) {
    if (folder_times_.try_emplace(device, FolderTimesOf(*device)).first->second ==
        FolderTimesOf(*device))
      continue;
    spdlog::info("{}: the folders of its libraries have changed", device->name());
    devices_.Retire(device);
    std::erase_if(opened_,
                  [&](const auto& each) { return std::ranges::count(each.second, device) > 0; });
    on_change_();
  }
}

absl::StatusOr<wire::OpenDevicesResponse> OnDemandDevices::Open(
    const wire::OpenDevicesRequest& request) {
  const MutexLock lock(mutex_);
  RetireReplaced();
  std::vector<RemoteDevice*>& opened = opened_[request.SerializeAsString()];
  if (opened.empty()) {
    DeviceFlags flags = flags_;
    if (request.kind() == wire::OpenDevicesRequest::GPU) flags.device = "cuda";
    if (request.kind() == wire::OpenDevicesRequest::CPU) flags.device = "cpu";
    const WorkerSetup setup{{Variables(request.environment().begin(), request.environment().end())},
                            true,
                            request.gpu_uuid()};
    const absl::Cleanup tell = [this] { on_change_(); };
    ASSIGN_OR_RETURN(opened, OpenDevices(flags, setup, devices_));
  }
  wire::OpenDevicesResponse response;
  for (const RemoteDevice* device : opened) {
    folder_times_.try_emplace(device, FolderTimesOf(*device));
    if (device->measures()) *response.add_devices() = device->description();
  }
  return response;
}

}  // namespace autotune
