// Answers what the processes of a run send to its socket, in the protocol of run.proto. A handler
// is thread-safe, and its arguments must outlive it. An error is returned inside the reply.
#ifndef CLIENT_RUN_REQUEST_HANDLER_H_
#define CLIENT_RUN_REQUEST_HANDLER_H_

#include <sys/types.h>

#include <string>

#include "client/run/call_table.h"
#include "client/run/config_relay.h"
#include "client/run/xla_relay.h"

namespace autotune::run {

class RequestHandler {
 public:
  RequestHandler(const RunOptions& options, CallTable& calls, XlaRelay& xla, ConfigRelay& configs,
                 Notes& notes)
      : options_(options), calls_(calls), xla_(xla), configs_(configs), notes_(notes) {}

  // Takes a wire::RunRequest from the process `from`, and returns a wire::RunReply, both as JSON.
  std::string Reply(const std::string& json, pid_t from);

 private:
  absl::Status Handle(const wire::RunRequest& request, pid_t from, wire::RunReply& reply);

  const RunOptions& options_;
  CallTable& calls_;
  XlaRelay& xla_;
  ConfigRelay& configs_;
  Notes& notes_;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_REQUEST_HANDLER_H_
