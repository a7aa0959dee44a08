// Folder is the private directory through which a run's processes reach `autotunectl run`. It holds
// the counters and a socket, and is removed with the object. A program's descendants may outlive
// it, so it is on no path that code is loaded from.

#ifndef CLIENT_RUN_FOLDER_H_
#define CLIENT_RUN_FOLDER_H_

#include <functional>
#include <memory>
#include <string>
#include <thread>

#include "absl/status/statusor.h"
#include "client/preload/call_counters.h"
#include "client/run/child.h"

namespace autotune::run {

class Folder {
 public:
  // A handler gets a request and the process that sent it, and returns the reply.
  using Handler = std::function<std::string(const std::string&, pid_t)>;

  static absl::StatusOr<std::unique_ptr<Folder>> Create();
  ~Folder();

  // Answers on threads of its own, until StopServing. The handler gets several requests at once.
  void Serve(Handler handler);
  void StopServing();

  const std::string& path() const { return path_; }
  preload::CallCounters& counters() const { return *counters_; }
  // Returns the environment variables that a program needs in order to take part in the run.
  Environment Variables() const;

 private:
  absl::Status Fill();

  std::string path_;
  std::string libraries_;
  preload::CallCounters* counters_ = nullptr;
  int lock_ = -1;
  int listener_ = -1;
  std::thread server_;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_FOLDER_H_
