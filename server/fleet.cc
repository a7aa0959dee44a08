#include "server/fleet.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace autotune {
namespace {

absl::Status NoDevice(const char* why, const ResultKey& key) {
  return absl::FailedPreconditionError(
      absl::StrCat(why, " for ", key.model, " with ", key.library, " ", key.version));
}

}  // namespace

bool Runs(const v1::Device& device, const ResultKey& key) {
  const v1::Library* library = FindLibrary(device, key.library);
  return library != nullptr && library->version() == key.version && ModelOf(device) == key.model;
}

std::vector<CatalogEntry> Fleet::Entries() const {
  std::vector<CatalogEntry> entries;
  for (const auto& device : own_) {
    entries.push_back({device->description(),
                       device->measures() ? v1::DeviceStatus::TUNES : v1::DeviceStatus::DEVICELESS,
                       device->name()});
  }
  for (v1::Device& device : store_.Devices()) entries.push_back({std::move(device)});
  const std::lock_guard lock(mutex_);
  for (const v1::Device& device : cluster_) entries.push_back({device, v1::DeviceStatus::CLUSTER});
  return entries;
}

absl::Status Fleet::CanMeasure(const ResultKey& key) const {
  absl::Status fault;
  for (const auto& device : own_) {
    if (!device->measures() || !Runs(device->description(), key)) continue;
    fault = device->fault();
    if (fault.ok()) return fault;
  }
  const std::lock_guard lock(mutex_);
  if (std::ranges::any_of(cluster_, [&](const v1::Device& device) { return Runs(device, key); }))
    return absl::OkStatus();
  if (!fault.ok()) return fault;
  if (!link_.configured()) return NoDevice("this daemon cannot measure", key);
  return NoDevice(link_.up() ? "no live device of the cluster can measure"
                             : "the cluster cannot be reached, and this daemon cannot measure",
                  key);
}

absl::StatusOr<RemoteDevice*> Fleet::ListerFor(const ResultKey& key) const {
  RemoteDevice* lister = nullptr;
  for (const auto& device : own_) {
    if (Runs(device->description(), key) && (lister == nullptr || !lister->fault().ok()))
      lister = device.get();
  }
  if (lister == nullptr) return NoDevice("this daemon cannot list candidates", key);
  return lister;
}

void Fleet::SetClusterDevices(std::vector<v1::Device> devices) {
  const auto bytes = [](const v1::Device& device) { return device.SerializeAsString(); };
  std::unique_lock lock(mutex_);
  if (std::ranges::equal(devices, cluster_, {}, bytes, bytes)) return;
  cluster_ = std::move(devices);
  lock.unlock();
  // A request that names no device may now mean another.
  store_.NextEpoch();
}

}  // namespace autotune
