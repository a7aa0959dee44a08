#include "client/run/daemon_link.h"

#include "autotune/base/clock.h"

namespace autotune::run {

absl::Status DaemonLink::Reach() {
  if (SteadyNow() < next_try_) return fault_;
  const absl::Duration patience = fault_.ok() ? absl::Seconds(3) : absl::Milliseconds(200);
  fault_ = connection_
               .Call<v1::ListDevicesResponse>("ListDevices", v1::ListDevicesRequest(),
                                              absl::Now() + patience)
               .status();
  if (!fault_.ok()) GiveUp(fault_);
  return fault_;
}

void DaemonLink::GiveUp(const absl::Status& why) {
  fault_ = why;
  next_try_ = SteadyNow() + absl::Seconds(30);
}

absl::Status DaemonLink::CountUses(const v1::Target& target,
                                   const std::vector<v1::Problem>& problems) {
  constexpr int kMostPerCall = 1000;
  v1::LookupRequest request;
  *request.mutable_target() = target;
  for (const v1::Problem& problem : problems) {
    *request.add_problems() = problem;
    if (request.problems_size() < kMostPerCall && &problem != &problems.back()) continue;
    RETURN_IF_ERROR(Call<v1::LookupResponse>("Lookup", request).status());
    request.clear_problems();
  }
  return absl::OkStatus();
}

}  // namespace autotune::run
