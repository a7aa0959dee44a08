#include "client/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>

#include <utility>

#include "autotune/base/address.h"
#include "autotune/v1/service.grpc.pb.h"

namespace autotune {
namespace {

using Stub = v1::Autotuner::Stub;

std::shared_ptr<grpc::Channel> ChannelTo(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(64 << 20);
  // A shell's http_proxy is for the internet, and would capture even loopback.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Despite its name, this is the time allowed for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(), arguments);
}

class GrpcConnection : public Connection {
 public:
  explicit GrpcConnection(std::string address)
      : address_(std::move(address)), stub_(ChannelTo(address_)) {}

  absl::StatusOr<v1::LookupResponse> Lookup(const v1::LookupRequest& request,
                                            absl::Time deadline) override {
    return Call(&Stub::Lookup, request, deadline);
  }
  absl::Status Tune(const v1::TuneRequest& request, const Receiver<v1::TuneEvent>& receive,
                    absl::Time deadline) override {
    return Stream(&Stub::Tune, request, receive, deadline);
  }
  absl::Status Advise(const v1::AdviseRequest& request,
                      const Receiver<v1::AdviseEvent>& receive) override {
    return Stream(&Stub::Advise, request, receive);
  }
  absl::Status ListCandidates(const v1::ListCandidatesRequest& request,
                              const Receiver<v1::ListCandidatesResponse>& receive) override {
    return Stream(&Stub::ListCandidates, request, receive);
  }
  absl::StatusOr<v1::ListDevicesResponse> ListDevices() override {
    return Call(&Stub::ListDevices, {});
  }

 private:
  static void Prepare(grpc::ClientContext& context, absl::Time deadline) {
    if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
  }

  absl::Status FromGrpc(const grpc::Status& status) const {
    const absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                                 status.error_message());
    return absl::IsUnavailable(converted)
               ? At("no daemon answers at " + Printable(address_), converted)
               : converted;
  }

  template <typename Request, typename Response>
  absl::StatusOr<Response> Call(grpc::Status (Stub::*method)(grpc::ClientContext*, const Request&,
                                                             Response*),
                                const Request& request,
                                absl::Time deadline = absl::InfiniteFuture()) {
    grpc::ClientContext context;
    Prepare(context, deadline);
    Response response;
    RETURN_IF_ERROR(FromGrpc((stub_.*method)(&context, request, &response)));
    return response;
  }

  template <typename Request, typename Event>
  absl::Status Stream(std::unique_ptr<grpc::ClientReader<Event>> (Stub::*method)(
                          grpc::ClientContext*, const Request&),
                      const Request& request, const Receiver<Event>& receive,
                      absl::Time deadline = absl::InfiniteFuture()) {
    grpc::ClientContext context;
    Prepare(context, deadline);
    const auto reader = (stub_.*method)(&context, request);
    for (Event event; reader->Read(&event);) receive(event);
    return FromGrpc(reader->Finish());
  }

  const std::string address_;
  Stub stub_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Connection>> Connection::Create(const std::string& address) {
  RETURN_IF_ERROR(HostOf(address).status());
  return std::make_unique<GrpcConnection>(address);
}

}  // namespace autotune
