// A gRPC service whose methods are rows of a table. A row cannot be written without a role.

#ifndef SERVER_RPC_TABLE_H_
#define SERVER_RPC_TABLE_H_

#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <functional>
#include <set>
#include <string>

#include "autotune/base/status.h"
#include "server/auth.h"
#include "server/node.h"

namespace autotune {

struct CallInfo {
  Identity identity;
  std::function<bool()> gone;
};

// It adds the handlers that a generated service would. Being free to choose their types lets
// Lookup work on encoded problems.
class RpcTable : public grpc::Service {
 public:
  // Runs `body` for a caller that has `role`.
  using Gate = std::function<absl::Status(
      grpc::ServerContext&, Role role, const std::function<absl::Status(const CallInfo&)>& body)>;

  RpcTable(const std::string& service, Gate gate) : service_(service), gate_(std::move(gate)) {}

  // `handle` takes (const CallInfo&, const Request&), and returns a StatusOr of the response.
  template <typename Request, typename Handle>
  void Unary(const char* method, Role role, Handle handle) {
    using Response =
        typename std::invoke_result_t<Handle, const CallInfo&, const Request&>::value_type;
    using Lite = google::protobuf::MessageLite;
    const auto serve = [this, role, handle](RpcTable*, grpc::ServerContext* context,
                                            const Request* request, Response* response) {
      return ToGrpc(gate_(*context, role, [&](const CallInfo& call) -> absl::Status {
        ASSIGN_OR_RETURN(*response, handle(call, *request));
        return absl::OkStatus();
      }));
    };
    Add(method, grpc::internal::RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<RpcTable, Request, Response, Lite, Lite>(serve, this));
  }

  // `handle` takes (const Request&, const Caller<Event>&), and returns a Status.
  template <typename Request, typename Event, typename Handle>
  void Stream(const char* method, Role role, Handle handle) {
    const auto serve = [this, role, handle](RpcTable*, grpc::ServerContext* context,
                                            const Request* request,
                                            grpc::ServerWriter<Event>* writer) {
      return ToGrpc(gate_(*context, role, [&](const CallInfo& call) {
        return handle(
            *request,
            Caller<Event>{[writer](const Event& event) { writer->Write(event); }, call.gone});
      }));
    };
    Add(method, grpc::internal::RpcMethod::SERVER_STREAMING,
        new grpc::internal::ServerStreamingHandler<RpcTable, Request, Event>(serve, this));
  }

 private:
  static grpc::Status ToGrpc(const absl::Status& status) {
    // It travels in a header, and those are limited to 8 KiB after escaping.
    return {static_cast<grpc::StatusCode>(status.code()),
            std::string(status.message().substr(0, 2000))};
  }

  void Add(const char* method, grpc::internal::RpcMethod::RpcType type,
           grpc::internal::MethodHandler* handler) {
    const std::string& path = *paths_.insert(absl::StrCat("/", service_, "/", method)).first;
    AddMethod(new grpc::internal::RpcServiceMethod(path.c_str(), type, handler));
  }

  const std::string service_;
  const Gate gate_;
  std::set<std::string> paths_;
};

}  // namespace autotune

#endif  // SERVER_RPC_TABLE_H_
