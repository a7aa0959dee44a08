// The private folder through which the processes of one run reach `autotunectl run`.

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

// It holds the counters and a socket, and is removed with this object. A program's descendants may
// outlive it, so it is on no path that code is loaded from.
class Folder {
 public:
  // Gets a request and the process that sent it, and returns the reply.
  using Handler = std::function<std::string(const std::string&, pid_t)>;

  static absl::StatusOr<std::unique_ptr<Folder>> Create();
  ~Folder();

  // Answers on threads of its own, until StopServing. The handler gets several requests at once.
  void Serve(Handler handler);
  void StopServing();

  const std::string& path() const { return path_; }
  preload::CallCounters& counters() const { return *counters_; }
  // What a program needs in order to take part.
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
