#ifndef SERVER_RPC_OPEN_CALL_H_
#define SERVER_RPC_OPEN_CALL_H_

#include <grpcpp/server_context.h>
#include <grpcpp/support/byte_buffer.h>
#include <grpcpp/support/server_callback.h>

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "absl/time/time.h"
#include "server/reply_stream.h"
#include "server/rpc/thread_pool.h"

namespace autotune {

// The generated raw methods take and return these types.
using Context = grpc::CallbackServerContext;
using Bytes = grpc::ByteBuffer;
using UnaryReply = grpc::ServerUnaryReactor;
using StreamReply = grpc::ServerWriteReactor<Bytes>;

Bytes BytesOf(std::string text);

// Runs a call from its admission to its end. It pulls the call's stream on a ThreadPool, and holds
// no thread while the stream waits or an event is on its way. Thread-safe.
class OpenCall : public std::enable_shared_from_this<OpenCall> {
 public:
  using MakeStream = std::function<NewStream<std::string>(const Caller&)>;
  struct Hooks {
    // Turns the call's status into gRPC's.
    std::function<grpc::Status(const absl::Status&)> conclude;
    // Runs once gRPC has let go of the call.
    std::function<void(OpenCall*)> closed;
  };

  OpenCall(Context& context, ThreadPool& pool, MemoryBudget& budget, const Hooks& hooks);

  // Reserves memory for the request, which the stream may keep.
  absl::Status Hold(size_t bytes) { return request_memory_.Resize(bytes); }
  // One of these two starts the call. A unary call replies with its stream's first event.
  UnaryReply* StartUnary(MakeStream make_stream, Bytes& response);
  StreamReply* StartStream(MakeStream make_stream);

  // Cancels the call if its reader has not taken an event for `patience`.
  void CancelIfStalled(absl::Duration patience);

 private:
  template <typename Reply>
  class Reactor;
  class Writer;

  void Wake();
  void Schedule();
  void Run();
  absl::StatusOr<Pulled> Advance(std::string& event);
  void SetSending(bool sending);

  ThreadPool& pool_;
  const Hooks& hooks_;
  const Caller caller_;
  std::atomic<bool> gone_ = false;

  // Only the one task that runs at a time touches these.
  MakeStream make_stream_;
  MemoryBudget::Share request_memory_;
  MemoryBudget::Share event_memory_;
  std::unique_ptr<ReplyStream<std::string>> stream_;
  Bytes event_;
  Bytes* response_ = nullptr;
  UnaryReply* unary_ = nullptr;
  StreamReply* writer_ = nullptr;

  // The mutex guards the fields below. It is recursive, as gRPC may end a call within TryCancel.
  std::recursive_mutex mutex_;
  // The context is null once gRPC has let go of the call.
  Context* context_;
  bool parked_ = false;
  bool woken_ = false;
  absl::Time sending_since_ = absl::InfiniteFuture();
};

}  // namespace autotune

#endif  // SERVER_RPC_OPEN_CALL_H_
