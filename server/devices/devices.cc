#include "server/devices/devices.h"

#include <algorithm>
#include <utility>

namespace autotune {

RemoteDevice* Devices::Add(std::unique_ptr<RemoteDevice> device) {
  const std::string described = device->description().SerializeAsString();
  const MutexLock lock(mutex_);
  const auto same = std::ranges::find_if(in_use_, [&](const RemoteDevice* other) {
    return other->name() == device->name() && other->description().SerializeAsString() == described;
  });
  if (same != in_use_.end()) return *same;
  return in_use_.emplace_back(all_.emplace_back(std::move(device)).get());
}

void Devices::Retire(const RemoteDevice* device) {
  const MutexLock lock(mutex_);
  std::erase(in_use_, device);
}

std::vector<RemoteDevice*> Devices::List() const {
  const MutexLock lock(mutex_);
  return in_use_;
}

void Devices::ForEach(const std::function<void(RemoteDevice&)>& visit) const {
  // A visit may wait for a worker to end, and lookups must not wait for that.
  std::vector<RemoteDevice*> all;
  {
    const MutexLock lock(mutex_);
    for (const auto& device : all_) all.push_back(device.get());
  }
  for (RemoteDevice* device : all) visit(*device);
}

}  // namespace autotune
