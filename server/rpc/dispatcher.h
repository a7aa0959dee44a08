// Carries a call from gRPC to its handler and back.
#ifndef SERVER_RPC_DISPATCHER_H_
#define SERVER_RPC_DISPATCHER_H_

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "autotune/base/mutex.h"
#include "autotune/base/status.h"
#include "server/monitor.h"
#include "server/rpc/auth.h"
#include "server/rpc/encoded_streams.h"
#include "server/rpc/open_call.h"
#include "server/wire.h"

namespace autotune {

// Each kind of work has threads and a limit of its own, so that none holds up another.
enum class Work : uint8_t {
  // These calls read and write the store.
  kAnswering,
  // These calls wait for jobs.
  kTuning,
  // These calls may wait for a worker's quick listing, or for its sweep.
  kListing,
  kSweeping,
  kOperating,
};
inline constexpr size_t kMaxCallsPerWork = 12'000;

struct CallInfo {
  Identity identity;
  const Caller& caller;
};

// A call cannot be dispatched without a role, and its request is parsed only once its caller is
// known to have that role. gRPC's few threads serve every connection, so handlers run on others.
// Thread-safe.
class Dispatcher {
 public:
  // The daemon's own probe shows `probe_secret` in this header.
  static constexpr const char* kProbeHeader = "autotuned-probe";

  struct UnaryCall {
    Context* context;
    const Bytes* request;
    Bytes* response;
  };
  struct StreamCall {
    Context* context;
    const Bytes* request;
  };

  // The first of these fields that is set decides a caller's role. With none, it has every role.
  struct Gate {
    const Tokens* tokens = nullptr;
    bool names_in_certificates = false;
    // The users of this host call the daemon on this port.
    std::optional<int> local_port;
    // No other user can reach the daemon's socket.
    bool only_own_user = false;
  };

  Dispatcher(const Gate& gate, Monitor& monitor, size_t memory_bytes);

  // `handle` takes (Request) or (const CallInfo&, Request), and returns what EncodedStream takes. A
  // Request of std::string is left encoded.
  template <typename Request, typename Handle>
  UnaryReply* Unary(UnaryCall call, Role role, Work work, Handle handle) {
    return Dispatch(call, role, work, HandlerOf<Request>(std::move(handle)));
  }
  template <typename Request, typename Handle>
  StreamReply* Stream(StreamCall call, Role role, Work work, Handle handle) {
    return Dispatch(call, role, work, HandlerOf<Request>(std::move(handle)));
  }
  // Handles a small request on gRPC's thread, where that is quicker than a change of thread.
  UnaryReply* Inline(UnaryCall call, Role role,
                     const std::function<absl::StatusOr<std::string>(const Identity&)>& handle);

  // Drops the callers that have stopped reading, if memory is short. Call it periodically.
  void Sweep();
  const std::string& probe_secret() const { return probe_secret_; }

 private:
  using Handler = std::function<NewStream<std::string>(const CallInfo&, std::string request)>;

  template <typename Request, typename Handle>
  static Handler HandlerOf(Handle handle) {
    return [handle](const CallInfo& info, std::string bytes) -> NewStream<std::string> {
      Request request;
      if constexpr (std::is_same_v<Request, std::string>) {
        request = std::move(bytes);
      } else {
        RETURN_IF_ERROR(ParseRequest(std::exchange(bytes, {}), request));
      }
      if constexpr (std::is_invocable_v<Handle, Request>) {
        return EncodedStream(handle(std::move(request)), info.caller);
      } else {
        return EncodedStream(handle(info, std::move(request)), info.caller);
      }
    };
  }

  UnaryReply* Dispatch(UnaryCall call, Role role, Work work, Handler handle);
  StreamReply* Dispatch(StreamCall call, Role role, Work work, Handler handle);
  absl::StatusOr<Identity> Identify(const Context& context, Role role, Work work) const;
  struct Admitted {
    std::shared_ptr<OpenCall> call;
    OpenCall::MakeStream make_stream;
  };
  absl::StatusOr<Admitted> Admit(StreamCall call, Role role, Work work, Handler handle);
  void Forget(OpenCall* call);
  // Converts the status to gRPC's, and counts it if it is a refusal.
  grpc::Status Conclude(const absl::Status& status);

  static constexpr size_t kKindsOfWork = 5;

  const Gate gate_;
  const std::string probe_secret_;
  Monitor& monitor_;
  MemoryBudget budget_;
  const OpenCall::Hooks hooks_{std::bind_front(&Dispatcher::Conclude, this),
                               std::bind_front(&Dispatcher::Forget, this)};
  Mutex mutex_;
  std::array<std::map<OpenCall*, std::shared_ptr<OpenCall>>, kKindsOfWork> open_
      ABSL_GUARDED_BY(mutex_);
  // There is one pool for each kind of Work, in that order.
  std::array<ThreadPool, kKindsOfWork> pools_ = {ThreadPool(6), ThreadPool(4), ThreadPool(4),
                                                 ThreadPool(4), ThreadPool(6)};
};

}  // namespace autotune

#endif  // SERVER_RPC_DISPATCHER_H_
