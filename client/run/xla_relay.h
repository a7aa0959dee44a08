// Passes the calls of a JAX program on to the daemon, under the terms of its run.

#ifndef CLIENT_RUN_XLA_RELAY_H_
#define CLIENT_RUN_XLA_RELAY_H_

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "autotune/v1/service.pb.h"
#include "client/run/daemon_link.h"
#include "client/run/run_options.h"

namespace autotune::run {

// A request is {"xla": METHOD, "request"}, and its reply {"reply"} or {"error", "code"}. The
// methods are LookupXla and PushXla, in their JSON forms but with "libraries" like {"cublaslt":
// "13.1.0"}; RunOptions, which gives {"has_build_id"}; and Count, which takes the FLOPs of one
// compilation as
// {"ours", "shared", "left"}.
class XlaRelay {
 public:
  XlaRelay(DaemonLink& daemon, const RunOptions& options) : daemon_(daemon), options_(options) {}

  std::string Reply(const nlohmann::json& asked);

  // Has the misses tuned, which waits for the program's end since they may share its GPU. Returns
  // how many it queued.
  absl::StatusOr<int> QueueMisses();

  // "2 compilations by XLA: 80% of their FLOPs answered, ..."; empty if there was none.
  std::string Summary() const;

 private:
  absl::StatusOr<std::string> Call(const std::string& method, nlohmann::json fields);

  DaemonLink& daemon_;
  const RunOptions& options_;
  std::vector<v1::LookupXlaRequest> to_queue_;
  int compilations_ = 0;
  double ours_ = 0;
  double shared_ = 0;
  double left_ = 0;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_XLA_RELAY_H_
