#include "autotune/supervisor/remote_device.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/problem/device.h"
#include "autotune/supervisor/candidate_stream.h"
#include "autotune/supervisor/remote_profiler.h"

namespace autotune {

namespace {

// Suggestions take milliseconds, and every other lookup for a guess waits behind them.
constexpr absl::Duration kQuickPatience = absl::Seconds(10);

}  // namespace

absl::StatusOr<std::vector<std::string>> ListGpus(Command command, Variables environment) {
  wire::Request request;
  request.mutable_list_gpus();
  ASSIGN_OR_RETURN(
      const wire::Reply reply,
      WorkerProcess(std::move(command), std::move(environment)).Ask(request, absl::Seconds(120)));
  return std::vector(reply.gpu_uuids().begin(), reply.gpu_uuids().end());
}

RemoteDevice::RemoteDevice(Options options) : options_(std::move(options)) {
  for (const Role role : {kRunner, kLister, kQuickQueries, kSweepQueries})
    workers_[role] = std::make_unique<Worker>(role, options_);
}

absl::StatusOr<std::unique_ptr<RemoteDevice>> RemoteDevice::Open(Options options) {
  std::unique_ptr<RemoteDevice> device(new RemoteDevice(std::move(options)));
  {
    Worker& worker = *device->workers_[device->measures() ? kLister : kQuickQueries];
    const MutexLock lock(worker.mutex);
    ASSIGN_OR_RETURN(device->description_, worker.process.Describe(device->options_.start_timeout));
    device->uuid_ = worker.process.uuid();
    worker.last_used = SteadyNow();
  }
  for (const auto& each : device->workers_) {
    Worker& worker = *each;
    const absl::Duration most =
        worker.role == kQuickQueries ? 3 * kQuickPatience : absl::InfiniteDuration();
    const MutexLock lock(worker.mutex);
    worker.process.Expect(device->description_, std::min(device->options_.start_timeout, most));
  }
  return device;
}

absl::Status RemoteDevice::Ensure(Worker& worker) {
  const Role role = worker.role;
  worker.last_used = SteadyNow();
  if (worker.process.Running()) return absl::OkStatus();
  if (const MutexLock lock(fault_mutex_);
      !faults_[role].status.ok() && SteadyNow() < faults_[role].next_start) {
    return faults_[role].status;
  }
  absl::Status started = worker.process.Start();
  if (absl::IsCancelled(started)) return started;
  const MutexLock lock(fault_mutex_);
  Fault& fault = faults_[role];
  if (started.ok()) return (fault = {}).status;
  fault.pause = std::clamp(2 * fault.pause, absl::Seconds(1), absl::Minutes(1));
  fault.next_start = SteadyNow() + fault.pause;
  return fault.status = absl::FailedPreconditionError(
             absl::StrCat(name(), " is unhealthy: ", started.message()));
}

absl::Status RemoteDevice::Ready() {
  for (const Role role : {kLister, kRunner}) {
    Worker& worker = *workers_[role];
    const MutexLock lock(worker.mutex);
    RETURN_IF_ERROR(Ensure(worker));
  }
  return absl::OkStatus();
}

absl::Status RemoteDevice::fault() const {
  const MutexLock lock(fault_mutex_);
  if (!measures()) return faults_[kQuickQueries].status;
  return faults_[faults_[kLister].status.ok() ? kRunner : kLister].status;
}

absl::StatusOr<v1::Device> RemoteDevice::Narrowed(const Problem& problem,
                                                  const std::string& library) const {
  const v1::Library* found =
      library.empty() ? DefaultLibrary(problem, description_) : FindLibrary(description_, library);
  if (found == nullptr || !LibraryRuns(found->name(), problem, description_))
    return CannotRun("it has no such library for ", problem.operation().name());
  return WithOnly(description_, *found);
}

absl::Status RemoteDevice::Profile(const Work& work,
                                   const std::function<absl::Status(Profiler&)>& body) {
  ASSIGN_OR_RETURN(const v1::Device device, Narrowed(work.problem, work.library));
  Worker& lister = *workers_[kLister];
  Worker& runner = *workers_[kRunner];
  const MutexLock lister_lock(lister.mutex);
  const MutexLock runner_lock(runner.mutex);
  const absl::Cleanup mark = [&] {
    lister.mutex.AssumeHeld();
    runner.mutex.AssumeHeld();
    lister.last_used = runner.last_used = SteadyNow();
  };
  RETURN_IF_ERROR(Ensure(lister));
  RETURN_IF_ERROR(Ensure(runner));
  const Operation& operation = work.problem.operation();
  Quarantine& quarantine =
      quarantines_[absl::StrCat(device.libraries(0).name(), " ", operation.name(), " ",
                                operation.Variety(work.problem.proto()))];
  quarantine.BeginSearch();
  RemoteProfiler profiler(lister.process, runner.process, quarantine,
                          {work.problem, device, work.cache_state, work.effort, work.budget_s,
                           options_.hang_timeout, options_.ignore_load, work.hints});
  return body(profiler);
}

absl::StatusOr<v1::Vitals> RemoteDevice::Inspect() {
  Worker& runner = *workers_[kRunner];
  const MutexLock lock(runner.mutex);
  RETURN_IF_ERROR(Ensure(runner));
  ASSIGN_OR_RETURN(v1::Vitals vitals, InspectThrough(runner.process));
  if (options_.ignore_load) vitals.set_busy(false);
  return vitals;
}

absl::StatusOr<std::string> RemoteDevice::Facts(const Problem& problem) {
  Worker& lister = *workers_[kLister];
  const MutexLock lock(lister.mutex);
  RETURN_IF_ERROR(Ensure(lister));
  wire::Request request;
  *request.mutable_facts()->mutable_problem() = problem.proto();
  ASSIGN_OR_RETURN(const v1::Device device, Narrowed(problem, ""));
  request.mutable_facts()->set_library(device.libraries(0).name());
  ASSIGN_OR_RETURN(const wire::Reply reply, lister.process.Ask(request, options_.start_timeout));
  return reply.facts();
}

absl::Status RemoteDevice::List(const Work& work, const std::function<bool(const Listing&)>& take) {
  ASSIGN_OR_RETURN(const v1::Device device, Narrowed(work.problem, work.library));
  const Role role = work.effort == v1::EFFORT_QUICK ? kQuickQueries : kSweepQueries;
  Worker& worker = *workers_[role];
  const MutexLock lock(worker.mutex);
  const absl::Cleanup mark = [&] {
    worker.mutex.AssumeHeld();
    worker.last_used = SteadyNow();
  };
  RETURN_IF_ERROR(Ensure(worker));
  CandidateStream stream(worker.process, work.problem, device, work.effort, work.budget_s,
                         work.hints);
  const absl::Duration patience = std::max(options_.hang_timeout, kQuickPatience);
  for (const absl::Time start = SteadyNow();;) {
    ASSIGN_OR_RETURN(const Listing listing, stream.Next(1));
    if (!take(listing) || listing.done) return absl::OkStatus();
    if (role == kQuickQueries && SteadyNow() > start + patience) {
      return absl::DeadlineExceededError(absl::StrCat("the library's suggestions did not come in ",
                                                      absl::FormatDuration(patience)));
    }
  }
}

void RemoteDevice::StopIdleWorkers(absl::Duration idle) {
  for (const auto& each : workers_) {
    Worker& worker = *each;
    if (!worker.mutex.try_lock()) continue;
    if (SteadyNow() - worker.last_used >= idle) worker.process.Stop();
    worker.mutex.unlock();
  }
}

void RemoteDevice::Cancel() {
  for (const auto& worker : workers_) worker->process.Cancel();
}

}  // namespace autotune
