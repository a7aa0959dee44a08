#include "server/jobs/reservations.h"

#include <algorithm>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"

namespace autotune {

absl::StatusOr<v1::ReserveGpusResponse> Reservations::Reserve(
    const v1::ReserveGpusRequest& request) {
  constexpr size_t kMostHolders = 10'000;
  if (request.holder().size() > 64 || request.uuids_size() > 64 ||
      std::ranges::any_of(request.uuids(), [](const auto& uuid) { return uuid.size() != 32; })) {
    return Invalid("give a holder of up to 64 bytes, and up to 64 UUIDs of 32 digits");
  }
  const absl::Time now = SteadyNow();
  const MutexLock lock(mutex_);
  std::erase_if(by_holder_, [&](const auto& each) {
    return each.second.until < now || each.first == request.holder();
  });
  if (request.uuids().empty()) return v1::ReserveGpusResponse();
  if (by_holder_.size() >= kMostHolders)
    return absl::ResourceExhaustedError("too many programs have reserved GPUs");
  by_holder_[request.holder()] = {{request.uuids().begin(), request.uuids().end()},
                                  now + absl::Minutes(1)};
  return v1::ReserveGpusResponse();
}

void Reservations::SetOthers(std::set<std::string> uuids) {
  const MutexLock lock(mutex_);
  others_ = std::move(uuids);
}

bool Reservations::Holds(const std::string& uuid) const {
  if (const MutexLock lock(mutex_); others_.contains(uuid)) return true;
  return Own().contains(uuid);
}

std::set<std::string> Reservations::Own() const {
  const absl::Time now = SteadyNow();
  std::set<std::string> uuids;
  const MutexLock lock(mutex_);
  for (const auto& [holder, reservation] : by_holder_) {
    if (reservation.until >= now) uuids.insert(reservation.uuids.begin(), reservation.uuids.end());
  }
  return uuids;
}

}  // namespace autotune
