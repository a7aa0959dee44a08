#include "server/service.h"

#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <chrono>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/v1/service.grpc.pb.h"
#include "server/advice.h"

namespace autotune {
namespace {

grpc::Status ToGrpc(const absl::Status& status) {
  return {static_cast<grpc::StatusCode>(status.code()), std::string(status.message())};
}

template <typename Message>
Caller<Message> CallerOf(grpc::ServerContext* context, grpc::ServerWriter<Message>* writer) {
  return {[writer](const Message& message) { writer->Write(message); },
          [context] { return context->IsCancelled(); }};
}

class GrpcServer : public RpcServer, v1::Autotuner::Service {
 public:
  GrpcServer(Tuner& tuner, const std::string& address) : tuner_(tuner) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // Otherwise a second daemon would share the port in silence, and get half of the calls.
    builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    builder.AddListeningPort(address, grpc::InsecureServerCredentials(), &port_);
    builder.RegisterService(this);
    server_ = builder.BuildAndStart();
    if (server_ != nullptr) {
      server_->GetHealthCheckService()->SetServingStatus(v1::Autotuner::service_full_name(), true);
    }
  }
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    server_->GetHealthCheckService()->Shutdown();
    tuner_.Stop();
    server_->Shutdown(std::chrono::system_clock::now() + std::chrono::seconds(2));
  }

  int port() const override { return server_ == nullptr ? 0 : port_; }

 private:
  grpc::Status Lookup(grpc::ServerContext* /*context*/, const v1::LookupRequest* request,
                      v1::LookupResponse* response) override {
    absl::StatusOr<v1::LookupResponse> answers = tuner_.Lookup(*request);
    if (!answers.ok()) return ToGrpc(answers.status());
    *response = *std::move(answers);
    return grpc::Status::OK;
  }

  grpc::Status Tune(grpc::ServerContext* context, const v1::TuneRequest* request,
                    grpc::ServerWriter<v1::TuneEvent>* writer) override {
    return ToGrpc(tuner_.Tune(*request, CallerOf(context, writer)));
  }

  grpc::Status Advise(grpc::ServerContext* context, const v1::AdviseRequest* request,
                      grpc::ServerWriter<v1::AdviseEvent>* writer) override {
    return ToGrpc(autotune::Advise(tuner_, *request, CallerOf(context, writer)));
  }

  grpc::Status ListCandidates(grpc::ServerContext* context,
                              const v1::ListCandidatesRequest* request,
                              grpc::ServerWriter<v1::ListCandidatesResponse>* writer) override {
    return ToGrpc(tuner_.ListCandidates(*request, CallerOf(context, writer)));
  }

  grpc::Status ListDevices(grpc::ServerContext* /*context*/,
                           const v1::ListDevicesRequest* /*request*/,
                           v1::ListDevicesResponse* response) override {
    *response = tuner_.ListDevices();
    return grpc::Status::OK;
  }

  Tuner& tuner_;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(Tuner& tuner,
                                                            const std::string& address) {
  std::unique_ptr<RpcServer> server = std::make_unique<GrpcServer>(tuner, address);
  if (server->port() != 0) return server;
  return absl::UnavailableError(absl::StrCat("cannot listen on ", Quoted(address),
                                             ": it is in use, or is no address of this host"));
}

}  // namespace autotune
