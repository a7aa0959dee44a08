#include "server/runner.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <map>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "server/tuning.h"
#include "storage/cluster_jobs.h"

namespace autotune {
namespace {

// A job that has outlived this many holders may be what kills them.
constexpr int64_t kMostAttempts = 5;

class DeviceRunner {
 public:
  DeviceRunner(Node& node, std::vector<RemoteDevice*> versions, std::filesystem::path record_folder)
      : node_(node),
        versions_(std::move(versions)),
        record_folder_(std::move(record_folder)),
        name_(node.link.configured() ? node.link.daemon() + " " + versions_[0]->name()
                                     : versions_[0]->name()) {}

  void operator()() {
    for (uint64_t seen = 0; !node_.scheduler.stopped();) {
      seen = node_.scheduler.AwaitWork(seen, absl::Seconds(1));
      for (RemoteDevice* device : versions_) {
        if (!device->fault().ok() && device->Ready().ok())
          spdlog::info("{}: its worker starts again", device->name());
      }
      if (node_.link.up() ? RunClaimed() : RunOwn()) {
        seen = 0;
      } else {
        ReleaseIfQuiet();
      }
    }
  }

 private:
  RemoteDevice* DeviceFor(const ResultKey& key) const {
    const auto found = std::ranges::find_if(
        versions_, [&](RemoteDevice* d) { return d->fault().ok() && Runs(d->description(), key); });
    return found == versions_.end() ? nullptr : *found;
  }

  // Looking at a GPU takes a context on it, so a busy one is looked at less and less often.
  void ReleaseIfQuiet() {
    if (SteadyNow() < next_look_) return;
    const std::optional<ResultKey> key =
        node_.remeasurer.Due([&](const ResultKey& held) { return DeviceFor(held) != nullptr; });
    RemoteDevice* const device = key ? DeviceFor(*key) : nullptr;
    if (device == nullptr) return;
    const absl::StatusOr<v1::Vitals> vitals = device->Inspect();
    const bool released = vitals.ok() && !vitals->busy() && node_.remeasurer.Release(*key).ok();
    pause_ = released ? absl::ZeroDuration()
                      : std::clamp(1.25 * pause_, absl::Seconds(1), absl::Minutes(5));
    next_look_ = SteadyNow() + pause_;
  }

  // Empty if the job has been put back.
  std::optional<absl::StatusOr<Tuned>> Run(const v1::Job& job) {
    const ResultKey key = KeyOf(job);
    RemoteDevice* device = DeviceFor(key);
    const absl::Status ready = device != nullptr ? device->Ready() : absl::CancelledError("");
    if (absl::IsFailedPrecondition(ready)) spdlog::error("{}", std::string(ready.message()));
    if (ready.ok()) {
      absl::StatusOr<Tuned> outcome = RunTuning(node_, *device, record_folder_, job);
      if (!node_.scheduler.stopped()) return outcome;
    }
    node_.scheduler.Release(key);
    return std::nullopt;
  }

  // These return whether there was a job.
  bool RunOwn() {
    const std::optional<v1::Job> job = node_.scheduler.Take(
        name_, [&](const ResultKey& key) { return DeviceFor(key) != nullptr; });
    if (!job) return false;
    if (auto outcome = Run(*job)) node_.scheduler.Finish(*job, *std::move(outcome));
    return true;
  }

  // What PostgreSQL does not hear of here is put right when the lease runs out.
  bool RunClaimed() {
    std::vector<v1::Device> healthy;
    for (const RemoteDevice* device : versions_) {
      if (device->fault().ok()) healthy.push_back(device->description());
    }
    const auto claimed = node_.link.With([&](postgres::Connection& connection) {
      return cluster::Claim(connection, name_, healthy, node_.link.lease());
    });
    if (!claimed.ok() || !*claimed) return false;
    const cluster::Claimed& claim = **claimed;
    if (!node_.scheduler.Start(claim.job, name_, claim.id)) {
      // Another of this daemon's devices has been at it since an outage.
      return node_.link
          .With([&](postgres::Connection& connection) {
            return cluster::Release(connection, claim.id, name_, node_.link.lease());
          })
          .ok();
    }

    std::optional<absl::StatusOr<Tuned>> outcome =
        claim.attempt <= kMostAttempts ? Run(claim.job)
                                       : Tuned{absl::AbortedError(absl::StrCat(
                                             kMostAttempts, " daemons died while they tuned it"))};
    node_.link
        .With([&](postgres::Connection& connection) {
          if (!outcome) return cluster::Release(connection, claim.id, name_);
          const absl::Status status =
              outcome->ok() ? (*outcome)->result.status() : outcome->status();
          wire::JobOutcome ending;
          ending.set_error_code(status.raw_code());
          ending.set_error(std::string(status.message()));
          ending.set_measured(status.ok() && (*outcome)->measured);
          return cluster::Finish(connection, claim.id, name_, ending);
        })
        .IgnoreError();
    if (outcome) node_.scheduler.Finish(claim.job, *std::move(outcome));
    return true;
  }

  Node& node_;
  std::vector<RemoteDevice*> versions_;
  std::filesystem::path record_folder_;
  std::string name_;
  absl::Duration pause_;
  absl::Time next_look_ = absl::InfinitePast();
};

}  // namespace

std::vector<std::jthread> StartRunners(Node& node, const std::filesystem::path& record_folder) {
  std::map<std::string, std::vector<RemoteDevice*>> instances;
  for (const auto& device : node.fleet.own()) {
    if (device->measures()) instances[device->name()].push_back(device.get());
  }
  std::vector<std::jthread> threads;
  threads.reserve(instances.size());
  for (const auto& [name, versions] : instances)
    threads.emplace_back(DeviceRunner(node, versions, record_folder));
  return threads;
}

}  // namespace autotune
