// Answers what the processes of a run send to its socket.
#ifndef CLIENT_RUN_REQUEST_HANDLER_H_
#define CLIENT_RUN_REQUEST_HANDLER_H_

#include <sys/types.h>

#include <string>

#include "client/run/call_table.h"
#include "client/run/xla_relay.h"

namespace autotune::run {

// The preloaded library sends a preload::Request, and gets a preload::Reply. The hook for JAX
// sends JSON: {"note"}, for the user, and what XlaRelay takes. Thread-safe.
class RequestHandler {
 public:
  RequestHandler(CallTable& calls, XlaRelay& xla, Notes& notes)
      : calls_(calls), xla_(xla), notes_(notes) {}

  std::string Reply(const std::string& request, pid_t from);

 private:
  std::string ReplyToJson(const std::string& text);

  CallTable& calls_;
  Mutex xla_mutex_;
  XlaRelay& xla_ ABSL_GUARDED_BY(xla_mutex_);
  Notes& notes_;
};

}  // namespace autotune::run

#endif  // CLIENT_RUN_REQUEST_HANDLER_H_
