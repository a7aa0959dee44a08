// Has the user's private daemon start workers with the cuDNN and cuBLAS that a program has loaded,
// on the GPUs that it uses. A worker takes GPU memory, so none is started until there is a miss to
// tune.
#ifndef CLIENT_RUN_PROGRAM_WORKERS_H_
#define CLIENT_RUN_PROGRAM_WORKERS_H_

#include <sys/types.h>

#include <istream>
#include <map>
#include <string>

#include "autotune/base/mutex.h"
#include "autotune/v1/private.pb.h"
#include "autotuned/connection.h"
#include "client/run/run_options.h"

namespace autotune::run {

// Sends the request with this process's environment, and `library_path` before LD_LIBRARY_PATH.
absl::StatusOr<wire::OpenDevicesResponse> OpenDevices(Connection& connection,
                                                      wire::OpenDevicesRequest request,
                                                      const std::string& library_path);

// Returns the folders of NVIDIA's libraries in a text like /proc/PID/maps, separated by colons.
// Those of the pip wheels beside them come last, since a worker needs more than a program may load.
std::string LibraryPathIn(std::istream& maps);

// With any other daemon, or in a run that only reads, it does nothing. Thread-safe.
class ProgramWorkers {
 public:
  ProgramWorkers(Connection& connection, const RunOptions& options, Notes& notes)
      : connection_(connection),
        enabled_(options.private_daemon && options.writes),
        notes_(notes) {}

  bool enabled() const { return enabled_; }
  // Remembers which libraries the process has loaded, while it is alive to be asked. `library`
  // tells apart calls for which they may differ. An empty `gpu_uuid` means every GPU.
  void Note(pid_t process, const std::string& gpu_uuid, const std::string& library);
  // Starts the workers for what has been noted, which may take seconds. A failure is said once.
  void Start();

 private:
  struct Wanted {
    std::string gpu_uuid;
    std::string library_path;
    bool asked = false;
  };

  Connection& connection_;
  const bool enabled_;
  Notes& notes_;
  Mutex start_mutex_;
  Mutex mutex_;
  // The key is the GPU and the library.
  std::map<std::string, Wanted> wanted_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_PROGRAM_WORKERS_H_
