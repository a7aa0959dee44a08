// Has the user's private daemon start workers with the cuDNN and cuBLAS that a program has loaded,
// on the GPUs that it uses. A worker takes GPU memory, so none is started until there is a miss to
// tune.
#ifndef CLIENT_RUN_PROGRAM_WORKERS_H_
#define CLIENT_RUN_PROGRAM_WORKERS_H_

#include <sys/types.h>

#include <istream>
#include <map>
#include <optional>
#include <string>

#include "autotune/base/mutex.h"
#include "autotune/v1/private.pb.h"
#include "autotuned/connection.h"
#include "client/run/run_options.h"

namespace autotune::run {

// Adds this process's environment, with `library_path` before LD_LIBRARY_PATH.
wire::OpenDevicesRequest WithEnvironment(wire::OpenDevicesRequest request,
                                         const std::string& library_path);

// It may take seconds, but is quick if the daemon has had that request before.
absl::StatusOr<wire::OpenDevicesResponse> OpenDevices(Connection& connection,
                                                      const wire::OpenDevicesRequest& request);

// Returns the request for workers with the libraries that a text like /proc/PID/maps shows, or
// nothing if it shows none. The folder of `library` decides its version, and the pip wheels
// beside the loaded libraries supply the rest. An empty `gpu_uuid` means every GPU.
std::optional<wire::OpenDevicesRequest> RequestFor(std::istream& maps, const std::string& gpu_uuid,
                                                   const std::string& library);

// With any other daemon, or in a run that only reads, it does nothing. Thread-safe.
class ProgramWorkers {
 public:
  ProgramWorkers(Connection& connection, const RunOptions& options, Notes& notes)
      : connection_(connection),
        enabled_(options.private_daemon && options.writes),
        notes_(notes) {}

  bool enabled() const { return enabled_; }
  // Remembers which libraries the process has loaded, while it is alive to be asked. Returns the
  // request that starts their workers. `library` is the one that it calls, and may be empty.
  std::optional<wire::OpenDevicesRequest> Note(pid_t process, const std::string& gpu_uuid,
                                               const v1::Library& library);
  bool HasNoted();
  // Starts the workers for all that has been noted, and says why if one does not suit its program.
  void Start();

 private:
  struct Wanted {
    v1::Library library;
    wire::OpenDevicesRequest request;
  };

  Connection& connection_;
  const bool enabled_;
  Notes& notes_;
  Mutex mutex_;
  // The key is the GPU and the library.
  std::map<std::string, Wanted> wanted_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_PROGRAM_WORKERS_H_
