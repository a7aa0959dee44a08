#include "client/run/daemon_link.h"

#include "autotune/base/clock.h"
#include "autotune/v1/service.pb.h"

namespace autotune::run {

absl::Status DaemonLink::Reach() {
  if (const MutexLock lock(mutex_); SteadyNow() < next_try_) return fault_;
  const absl::Duration patience = fault().ok() ? kShortPatience : absl::Milliseconds(200);
  const auto devices = connection_.Call<v1::ListDevicesResponse>(
      "ListDevices", v1::ListDevicesRequest(), absl::Now() + patience);
  return SetFault(devices.status());
}

void DaemonLink::Reconnect() {
  for (const absl::Time end = SteadyNow() + kShortPatience; SteadyNow() < end;) {
    {
      const MutexLock lock(mutex_);
      fault_ = absl::OkStatus();
      next_try_ = absl::InfinitePast();
    }
    if (!absl::IsUnavailable(Reach())) return;
  }
}

absl::Status DaemonLink::fault() const {
  const MutexLock lock(mutex_);
  return fault_;
}

absl::Status DaemonLink::SetFault(const absl::Status& fault) {
  const MutexLock lock(mutex_);
  fault_ = absl::IsDeadlineExceeded(fault)
               ? absl::DeadlineExceededError("the daemon does not answer in time")
               : fault;
  if (!fault.ok()) next_try_ = SteadyNow() + absl::Seconds(30);
  return fault_;
}

}  // namespace autotune::run
