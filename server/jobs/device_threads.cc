#include "server/jobs/device_threads.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "server/devices/fleet.h"

namespace autotune {
namespace {

// A job that has outlived this many holders may be what kills them.
constexpr int64_t kMostAttempts = 5;

class DeviceThread {
 public:
  DeviceThread(const Devices& devices, const RemoteDevice& first, JobQueue& queue,
               Scheduler& scheduler, Measurer& measurer, Remeasurer& remeasurer,
               const Reservations& reservations)
      : devices_(devices),
        first_(first),
        queue_(queue),
        scheduler_(scheduler),
        measurer_(measurer),
        remeasurer_(remeasurer),
        reservations_(reservations) {}

  void operator()() {
    for (uint64_t seen = 0; !scheduler_.stopped();) {
      seen = scheduler_.AwaitWork(seen, absl::Seconds(1));
      versions_ = devices_.List();
      std::erase_if(versions_,
                    [&](const RemoteDevice* device) { return device->name() != first_.name(); });
      for (RemoteDevice* device : versions_) {
        if (!device->fault().ok() && device->Ready().ok())
          spdlog::info("{}: its worker starts again", device->name());
      }
      if (RunNext()) {
        seen = 0;
      } else if (!Reserved()) {
        ReleaseIfQuiet();
      }
    }
  }

 private:
  bool Reserved() const { return reservations_.Holds(first_.uuid()); }

  RemoteDevice* DeviceFor(const ResultKey& key) const {
    const auto found = std::ranges::find_if(
        versions_, [&](RemoteDevice* d) { return d->fault().ok() && Runs(d->description(), key); });
    return found == versions_.end() ? nullptr : *found;
  }

  // Looking at a GPU takes a context on it, so a busy one is looked at less and less often.
  void ReleaseIfQuiet() {
    if (SteadyNow() < next_look_) return;
    const std::optional<ResultKey> key =
        remeasurer_.Due([&](const ResultKey& held) { return DeviceFor(held) != nullptr; });
    RemoteDevice* const device = key ? DeviceFor(*key) : nullptr;
    if (device == nullptr) return;
    const absl::StatusOr<v1::Vitals> vitals = device->Inspect();
    const bool released = vitals.ok() && !vitals->busy() && remeasurer_.Release(*key).ok();
    pause_ = released ? absl::ZeroDuration()
                      : std::clamp(1.25 * pause_, absl::Seconds(1), absl::Minutes(5));
    next_look_ = SteadyNow() + pause_;
  }

  // Returns nothing if the job is to be put back.
  std::optional<absl::StatusOr<Tuned>> Run(const StartedJob& started) {
    if (started.attempt > kMostAttempts) {
      return Tuned{
          absl::AbortedError(absl::StrCat(kMostAttempts, " daemons died while they tuned it"))};
    }
    RemoteDevice* device = DeviceFor(KeyOf(started.job));
    const absl::Status ready = device != nullptr ? device->Ready() : absl::CancelledError("");
    if (absl::IsFailedPrecondition(ready)) spdlog::error("{}", std::string(ready.message()));
    if (!ready.ok()) return std::nullopt;
    absl::StatusOr<Tuned> outcome = measurer_.Run(*device, started.job);
    if (scheduler_.stopped()) return std::nullopt;
    return outcome;
  }

  // Returns whether there was a job.
  bool RunNext() {
    std::vector<v1::Device> healthy;
    for (const RemoteDevice* device : versions_) {
      if (device->fault().ok()) healthy.push_back(device->description());
    }
    const std::optional<StartedJob> started =
        queue_.Start(first_.name(), healthy, Reserved() ? Takes::kWaitedFor : Takes::kAll);
    if (!started) return false;
    if (std::optional<absl::StatusOr<Tuned>> outcome = Run(*started)) {
      queue_.Finish(*started, *std::move(outcome));
    } else {
      queue_.PutBack(*started);
    }
    return true;
  }

  const Devices& devices_;
  const RemoteDevice& first_;
  std::vector<RemoteDevice*> versions_;
  JobQueue& queue_;
  Scheduler& scheduler_;
  Measurer& measurer_;
  Remeasurer& remeasurer_;
  const Reservations& reservations_;
  absl::Duration pause_;
  absl::Time next_look_ = absl::InfinitePast();
};

}  // namespace

void DeviceThreads::Start() {
  const MutexLock lock(mutex_);
  for (const RemoteDevice* device : devices_.List()) {
    if (!device->measures()) continue;
    threads_.try_emplace(device->name(), DeviceThread(devices_, *device, queue_, scheduler_,
                                                      measurer_, remeasurer_, reservations_));
  }
  scheduler_.Wake();
}

}  // namespace autotune
