#include "autotune/worker/remote_device.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/worker/candidate_stream.h"
#include "autotune/worker/remote_profiler.h"

namespace autotune {

absl::StatusOr<int> CountDevices(Command command) {
  wire::Request request;
  request.mutable_count();
  ASSIGN_OR_RETURN(const wire::Reply reply,
                   WorkerProcess(std::move(command)).Call(request, absl::Seconds(120)));
  RETURN_IF_ERROR(ErrorOf(reply));
  return reply.device_count();
}

RemoteDevice::RemoteDevice(Options options) : options_(std::move(options)) {
  for (auto& worker : workers_) worker = std::make_unique<Worker>(options_.command);
}

absl::StatusOr<std::unique_ptr<RemoteDevice>> RemoteDevice::Open(Options options) {
  std::unique_ptr<RemoteDevice> device(new RemoteDevice(std::move(options)));
  Worker& worker = *device->workers_[device->measures() ? kLister : kQuickQueries];
  wire::Request request;
  request.mutable_describe();
  ASSIGN_OR_RETURN(const wire::Reply reply, worker.process.Call(request, absl::Seconds(120)));
  RETURN_IF_ERROR(ErrorOf(reply));
  worker.last_used = absl::Now();
  device->description_ = reply.device();
  return device;
}

absl::Status RemoteDevice::Profile(const Problem& problem, v1::CacheState cache_state,
                                   v1::Effort effort, double budget_s,
                                   const std::function<absl::Status(Profiler&)>& body) {
  Worker& lister = *workers_[kLister];
  Worker& runner = *workers_[kRunner];
  const std::scoped_lock lock(lister.mutex, runner.mutex);
  const absl::Cleanup mark = [&] { lister.last_used = runner.last_used = absl::Now(); };
  RemoteProfiler profiler(
      lister.process, runner.process,
      {problem, description_, cache_state, effort, budget_s, options_.hang_timeout});
  return body(profiler);
}

absl::Status RemoteDevice::List(const Problem& problem, v1::Effort effort, double budget_s,
                                const std::function<bool(const Listing&)>& take) {
  Worker& worker = *workers_[effort == v1::EFFORT_QUICK ? kQuickQueries : kSweepQueries];
  const std::lock_guard lock(worker.mutex);
  const absl::Cleanup mark = [&] { worker.last_used = absl::Now(); };
  CandidateStream stream(worker.process, problem, description_, effort, budget_s);
  for (;;) {
    ASSIGN_OR_RETURN(const Listing listing, stream.Next(1));
    if (!take(listing) || listing.done) return absl::OkStatus();
  }
}

void RemoteDevice::StopIdleWorkers(absl::Duration idle) {
  for (const auto& worker : workers_) {
    const std::unique_lock lock(worker->mutex, std::try_to_lock);
    if (lock && absl::Now() - worker->last_used >= idle) worker->process.Stop();
  }
}

void RemoteDevice::Cancel() {
  for (const auto& worker : workers_) worker->process.Cancel();
}

}  // namespace autotune
