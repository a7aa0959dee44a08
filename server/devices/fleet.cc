#include "server/devices/fleet.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "autotune/base/status.h"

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
  for (RemoteDevice* device : own()) {
    entries.push_back({device->description(),
                       device->measures() ? v1::DeviceStatus::TUNES : v1::DeviceStatus::DEVICELESS,
                       device->name()});
  }
  const std::vector<v1::Device> stored = store_.Devices();
  for (const v1::Device& device : stored) entries.push_back({device});
  const MutexLock lock(mutex_);
  for (const v1::Device& device : cluster_) entries.push_back({device, v1::DeviceStatus::CLUSTER});
  // Beside a version with answers, one that was only ever tried would make requests ambiguous.
  for (const v1::Device& device : known_) {
    const auto has_answers = [&](const v1::Library& library) {
      return std::ranges::any_of(stored, [&](const v1::Device& other) {
        return ModelOf(other) == ModelOf(device) && FindLibrary(other, library.name()) != nullptr;
      });
    };
    v1::Device rest = device;
    rest.clear_libraries();
    for (const v1::Library& library : device.libraries()) {
      if (!has_answers(library)) *rest.add_libraries() = library;
    }
    if (!rest.libraries().empty()) entries.push_back({.device = std::move(rest), .former = true});
  }
  return entries;
}

absl::StatusOr<ScopedProblem> Fleet::Ask(const v1::Problem& problem,
                                         const v1::Target& target) const {
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(target, Entries()));
  ASSIGN_OR_RETURN(Problem valid, Problem::Create(problem));
  ASSIGN_OR_RETURN(Scope scope, catalog.ScopeOf(valid));
  return ScopedProblem{std::move(valid), std::move(scope)};
}

absl::Status Fleet::CanMeasure(const ResultKey& key) const {
  absl::Status fault;
  for (RemoteDevice* device : own()) {
    if (!device->measures() || !Runs(device->description(), key)) continue;
    fault = device->fault();
    if (fault.ok()) return fault;
  }
  const MutexLock lock(mutex_);
  if (std::ranges::any_of(cluster_, [&](const v1::Device& device) { return Runs(device, key); }))
    return absl::OkStatus();
  if (!fault.ok()) return fault;
  if (!link_.configured()) return NoDevice("this daemon cannot measure", key);
  return NoDevice(link_.up() ? "no live device of the cluster can measure"
                             : "the cluster cannot be reached, and this daemon cannot measure",
                  key);
}

absl::Status Fleet::CanQueue(const ResultKey& key) const {
  absl::Status now = CanMeasure(key);
  if (now.ok() || !link_.configured()) return now;
  const auto runs = [&](const v1::Device& device) { return Runs(device, key); };
  if (std::ranges::any_of(Entries(), runs, &CatalogEntry::device)) return absl::OkStatus();
  const MutexLock lock(mutex_);
  return std::ranges::any_of(known_, runs) ? absl::OkStatus() : now;
}

absl::StatusOr<RemoteDevice*> Fleet::ListerFor(const ResultKey& key) const {
  RemoteDevice* lister = nullptr;
  for (RemoteDevice* device : own()) {
    if (Runs(device->description(), key) && (lister == nullptr || !lister->fault().ok()))
      lister = device;
  }
  if (lister == nullptr) return NoDevice("this daemon cannot list candidates", key);
  return lister;
}

void Fleet::SetClusterDevices(std::vector<v1::Device> devices) {
  const MutexLock lock(mutex_);
  Replace(cluster_, std::move(devices));
}

void Fleet::SetKnownDevices(std::vector<v1::Device> devices) {
  const MutexLock lock(mutex_);
  Replace(known_, std::move(devices));
}

void Fleet::Replace(std::vector<v1::Device>& held, std::vector<v1::Device> devices) {
  const auto bytes = [](const v1::Device& device) { return device.SerializeAsString(); };
  if (std::ranges::equal(devices, held, {}, bytes, bytes)) return;
  held = std::move(devices);
  // A request that names no device may now mean another.
  store_.NextEpoch();
}

}  // namespace autotune
