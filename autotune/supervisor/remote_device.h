// RemoteDevice is the daemon's view of one device. It owns a few worker processes, each started
// when it is needed. Only one of them measures, and List never waits for it. Thread-safe.
//
//   ASSIGN_OR_RETURN(auto device, RemoteDevice::Open({.name = "cuda:0", .command = command}));
//   return device->Profile({problem, v1::EFFORT_FULL, /*budget_s=*/60}, [&](Profiler& profiler) {
//     return Search(profiler, options).status();
//   });
#ifndef AUTOTUNE_SUPERVISOR_REMOTE_DEVICE_H_
#define AUTOTUNE_SUPERVISOR_REMOTE_DEVICE_H_

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "autotune/problem/problem.h"
#include "autotune/search/profiler.h"
#include "autotune/supervisor/process.h"
#include "autotune/supervisor/quarantine.h"

namespace autotune {

// Asks a worker for the UUID of each GPU that it can see. The error says why it sees none.
absl::StatusOr<std::vector<std::string>> ListGpus(Command command, Variables environment);

class RemoteDevice {
 public:
  struct Options {
    // The name is like "cuda:0".
    std::string name;
    Command command;
    // A described GPU does not measure.
    bool measures = true;
    absl::Duration hang_timeout = absl::Seconds(10);
    Variables environment = WorkerEnvironment();
    // If set, no sample counts as disturbed.
    bool ignore_load = false;
    // A worker has this long to start and answer.
    absl::Duration start_timeout = absl::Seconds(120);
  };

  struct Work {
    const Problem& problem;
    v1::Effort effort;
    double budget_s;
    v1::CacheState cache_state = v1::CACHE_COLD;
    // An empty name means the device's default library.
    std::string library;
    // See ListOptions::hints.
    std::vector<v1::AlgorithmProto> hints;
  };

  // Starts a worker to learn what the device is. The error says why it cannot be used.
  static absl::StatusOr<std::unique_ptr<RemoteDevice>> Open(Options options);

  const std::string& name() const { return options_.name; }
  bool measures() const { return options_.measures; }
  bool heeds_load() const { return !options_.ignore_load; }
  const Variables& environment() const { return options_.environment; }
  const v1::Device& description() const { return description_; }
  // Returns a GPU's UUID in hexadecimal. It is empty for another device.
  const std::string& uuid() const { return uuid_; }

  // Starts the workers that Profile needs. If one does not start, or has other libraries than the
  // first had, the error is FAILED_PRECONDITION. Every call that needs that worker then gets it at
  // once, for a pause that doubles from a second up to a minute.
  absl::Status Ready();
  // Returns Ready's error until the worker starts again. For a described GPU, it returns the error
  // of the worker that serves quick listings.
  absl::Status fault() const;

  // Calls `body` with a profiler for the problem. One call runs at a time.
  absl::Status Profile(const Work& work, const std::function<absl::Status(Profiler&)>& body);

  // Returns the device's vitals. It first waits for any measurement that is under way.
  absl::StatusOr<v1::Vitals> Inspect();

  // Returns Planner::Facts for the problem's default library.
  absl::StatusOr<std::string> Facts(const Problem& problem);

  // Hands each batch of candidates to `take`, an empty one at least every second, until the listing
  // is done or `take` returns false. Quick listings do not wait for sweeps.
  absl::Status List(const Work& work, const std::function<bool(const Listing&)>& take);

  // Stops the workers that have been idle this long, which gives their GPU memory back.
  void StopIdleWorkers(absl::Duration idle);
  // Makes all present and later calls fail soon, with CANCELLED.
  // It takes no lock, since the calls that it ends hold them.
  void Cancel() ABSL_NO_THREAD_SAFETY_ANALYSIS;

 private:
  enum Role : uint8_t { kRunner, kLister, kQuickQueries, kSweepQueries, kRoleCount };
  struct Worker {
    Worker(Role own_role, const Options& options)
        : role(own_role), process(options.command, options.environment) {}

    const Role role;
    Mutex mutex;
    WorkerProcess process ABSL_GUARDED_BY(mutex);
    absl::Time last_used ABSL_GUARDED_BY(mutex);
  };

  struct Fault {
    absl::Status status;
    absl::Duration pause;
    absl::Time next_start;
  };

  explicit RemoteDevice(Options options);
  // Returns the device's description with that library alone.
  absl::StatusOr<v1::Device> Narrowed(const Problem& problem, const std::string& library) const;
  absl::Status Ensure(Worker& worker) ABSL_EXCLUSIVE_LOCKS_REQUIRED(worker.mutex);

  const Options options_;
  v1::Device description_;
  std::string uuid_;
  std::array<std::unique_ptr<Worker>, kRoleCount> workers_;
  // The key is the library, operation and variety. The measuring worker's mutex guards the map.
  std::map<std::string, Quarantine> quarantines_;
  mutable Mutex fault_mutex_;
  // Each worker has its own fault, so one that does not start fails only the calls that need it.
  std::array<Fault, kRoleCount> faults_ ABSL_GUARDED_BY(fault_mutex_);
};

}  // namespace autotune

#endif  // AUTOTUNE_SUPERVISOR_REMOTE_DEVICE_H_
