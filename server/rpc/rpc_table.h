// A gRPC service whose methods are rows of a table. A row cannot be written without a role.

#ifndef SERVER_RPC_RPC_TABLE_H_
#define SERVER_RPC_RPC_TABLE_H_

#include <google/protobuf/wire_format_lite.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/impl/service_type.h>
#include <grpcpp/server_context.h>
#include <grpcpp/support/method_handler.h>
#include <grpcpp/support/sync_stream.h>

#include <functional>
#include <set>
#include <string>

#include "autotune/base/status.h"
#include "server/calls.h"
#include "server/rpc/auth.h"

namespace autotune {

struct CallInfo {
  Identity identity;
  std::function<bool()> gone;
};

// It adds the handlers that a generated service would. Being free to choose their types, it parses
// a request only once its caller is admitted, and lets Lookup work on encoded problems.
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
                                            const grpc::ByteBuffer* bytes, Response* response) {
      return ToGrpc(gate_(*context, role, [&](const CallInfo& call) -> absl::Status {
        Request request;
        RETURN_IF_ERROR(Decode(*bytes, request));
        ASSIGN_OR_RETURN(*response, handle(call, request));
        return absl::OkStatus();
      }));
    };
    Add(method, grpc::internal::RpcMethod::NORMAL_RPC,
        new grpc::internal::RpcMethodHandler<RpcTable, grpc::ByteBuffer, Response, grpc::ByteBuffer,
                                             Lite>(serve, this));
  }

  // `handle` takes (const Request&, const Caller<Event>&), and returns a Status.
  template <typename Request, typename Event, typename Handle>
  void Stream(const char* method, Role role, Handle handle) {
    const auto serve = [this, role, handle](RpcTable*, grpc::ServerContext* context,
                                            const grpc::ByteBuffer* bytes,
                                            grpc::ServerWriter<Event>* writer) {
      return ToGrpc(gate_(*context, role, [&](const CallInfo& call) {
        Request request;
        RETURN_IF_ERROR(Decode(*bytes, request));
        return handle(request, Caller<Event>{[writer](const Event& event) { writer->Write(event); },
                                             call.gone});
      }));
    };
    Add(method, grpc::internal::RpcMethod::SERVER_STREAMING,
        new grpc::internal::ServerStreamingHandler<RpcTable, grpc::ByteBuffer, Event>(serve, this));
  }

 private:
  // Millions of empty items fit in a request, and would take far more memory once parsed.
  static absl::Status Decode(const grpc::ByteBuffer& bytes,
                             google::protobuf::MessageLite& request) {
    constexpr int kMostOtherFields = 32;
    grpc::Slice slice;
    if (bytes.Length() == 0) return absl::OkStatus();
    if (!bytes.TrySingleSlice(&slice).ok() && !bytes.DumpToSingleSlice(&slice).ok())
      return Invalid("the request cannot be read");
    const auto size = static_cast<int>(slice.size());
    google::protobuf::io::CodedInputStream fields(slice.begin(), size);
    for (int count = 0; const uint32_t tag = fields.ReadTag(); ++count) {
      if (count == kMaxProblemsPerCall + kMostOtherFields)
        return Invalid("a call takes at most ", kMaxProblemsPerCall, " items");
      if (!google::protobuf::internal::WireFormatLite::SkipField(&fields, tag)) break;
    }
    return request.ParseFromArray(slice.begin(), size) ? absl::OkStatus()
                                                       : Invalid("the request is malformed");
  }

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

#endif  // SERVER_RPC_RPC_TABLE_H_
