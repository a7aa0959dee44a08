// Passes the calls of a JAX program on to the daemon, under the options of its run.
#ifndef CLIENT_RUN_XLA_RELAY_H_
#define CLIENT_RUN_XLA_RELAY_H_

#include <string>
#include <vector>

#include "autotune/v1/run.pb.h"
#include "client/run/daemon_link.h"
#include "client/run/program_workers.h"
#include "client/run/run_options.h"

namespace autotune::run {

// Thread-safe.
class XlaRelay {
 public:
  XlaRelay(DaemonLink& daemon, ProgramWorkers& workers, const RunOptions& options)
      : daemon_(daemon), workers_(workers), options_(options) {}

  // A request to queue its misses is put off until QueueMisses.
  absl::Status Lookup(v1::LookupXlaRequest request, pid_t from, v1::LookupXlaResponse& response);
  // Does nothing in a run that only reads.
  absl::Status Push(const v1::PushXlaRequest& request, v1::PushXlaResponse& response);
  void Count(const wire::XlaCompilation& compilation);

  // Has the misses tuned, and returns how many it queued. Call it once the program has ended, since
  // the tunings may share its GPU.
  absl::StatusOr<int> QueueMisses();
  // Returns a text like "2 compilations by XLA: 80% of the FLOPs answered", or "" if there was
  // none.
  std::string Summary() const;

 private:
  DaemonLink& daemon_;
  ProgramWorkers& workers_;
  const RunOptions& options_;
  mutable Mutex mutex_;
  std::vector<v1::LookupXlaRequest> to_queue_ ABSL_GUARDED_BY(mutex_);
  int compilations_ ABSL_GUARDED_BY(mutex_) = 0;
  double ours_ ABSL_GUARDED_BY(mutex_) = 0;
  double shared_ ABSL_GUARDED_BY(mutex_) = 0;
  double left_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_XLA_RELAY_H_
