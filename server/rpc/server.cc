#include "server/rpc/server.h"

#include <fcntl.h>
#include <grpcpp/create_channel_posix.h>
#include <grpcpp/ext/proto_server_reflection_plugin.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <future>

#include "autotune/base/small_file.h"
#include "server/rpc/listener.h"
#include "server/rpc/services.h"

namespace autotune {
namespace {

// Returns the first object of a PEM text, or null if there is none.
template <typename Object>
std::shared_ptr<Object> FromPem(const std::string& text,
                                Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
                                void (*release)(Object*)) {
  const std::shared_ptr<BIO> source(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())),
                                    BIO_free);
  const auto no_password = [](char* /*out*/, int /*size*/, int /*writing*/, void* /*data*/) {
    return 0;
  };
  return {read(source.get(), nullptr, no_password, nullptr), release};
}

// Checks the TLS files at once, since gRPC would say nothing until the first handshake.
bool AreSound(const grpc::SslServerCredentialsOptions& options, bool has_roots) {
  const auto& pair = options.pem_key_cert_pairs.at(0);
  const auto certificate = FromPem(pair.cert_chain, PEM_read_bio_X509, X509_free);
  const auto key = FromPem(pair.private_key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  return certificate && key && X509_check_private_key(certificate.get(), key.get()) == 1 &&
         (!has_roots || FromPem(options.pem_root_certs, PEM_read_bio_X509, X509_free));
}

// Calls `method` with an empty request.
grpc::Status CallOn(const std::shared_ptr<grpc::Channel>& channel, const char* method,
                    grpc::ClientContext& context, absl::Duration timeout) {
  context.set_deadline(std::chrono::system_clock::now() + absl::ToChronoMilliseconds(timeout));
  const grpc::Slice empty;
  const Bytes request(&empty, 1);
  Bytes response;
  const auto done = std::make_shared<std::promise<grpc::Status>>();
  grpc::GenericStub(channel).UnaryCall(
      &context, method, {}, &request, &response,
      [done](const grpc::Status& status) { done->set_value(status); });
  return done->get_future().get();
}

absl::StatusOr<std::shared_ptr<grpc::ServerCredentials>> CredentialsOf(const TlsFiles& tls) {
  if (tls.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls.client_ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                            : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  auto& pair = options.pem_key_cert_pairs.emplace_back();
  ASSIGN_OR_RETURN(pair.cert_chain, ReadSmallFile(tls.certificate));
  ASSIGN_OR_RETURN(pair.private_key, ReadSmallFile(tls.key));
  if (!tls.client_ca.empty()) {
    ASSIGN_OR_RETURN(options.pem_root_certs, ReadSmallFile(tls.client_ca));
  }
  if (!AreSound(options, !tls.client_ca.empty()))
    return absl::FailedPreconditionError("the TLS files are no matching PEM files");
  return grpc::SslServerCredentials(options);
}

class GrpcServer : public RpcServer {
 public:
  GrpcServer(Served served, const Dispatcher::Gate& gate, size_t call_memory_bytes)
      : served_(std::move(served)), dispatcher_(gate, served_.monitor, call_memory_bytes) {}
  GrpcServer(const GrpcServer&) = delete;
  GrpcServer& operator=(const GrpcServer&) = delete;

  ~GrpcServer() override {
    if (server_ == nullptr) return;
    listener_->StopAccepting();
    server_->GetHealthCheckService()->Shutdown();
    served_.stop();
    constexpr std::chrono::seconds kGrace(2);
    const std::future<void> ended = std::async(
        std::launch::async, [&] { server_->Shutdown(std::chrono::system_clock::now() + kGrace); });
    // gRPC cancels the calls after that time, but waits for a write to a caller that reads nothing.
    if (ended.wait_for(kGrace + std::chrono::seconds(1)) != std::future_status::ready)
      listener_->HangUp();
  }

  // Call it before Listen.
  void AddPrivateService(const PrivateParts& parts) {
    private_ = MakePrivateService(parts, dispatcher_);
  }

  bool Listen(Sockets sockets, const std::shared_ptr<grpc::ServerCredentials>& credentials) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::reflection::InitProtoReflectionServerBuilderPlugin();
    grpc::ServerBuilder builder;
    // A connection that never speaks gives its descriptor back.
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, 20'000);
    // The quota covers connections, and requests on their way in.
    builder.SetResourceQuota(grpc::ResourceQuota().Resize(512 << 20));
    // Either side pings during a long call, to notice a host that has died.
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 10'000);
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, 120'000);
    builder.SetMaxReceiveMessageSize(kMaxRequestBytes);
    constexpr auto kFromFd =
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD;
    callers_ = builder.experimental().AddExternalConnectionAcceptor(kFromFd, credentials);
    // The daemon has no certificate that it would accept from a caller.
    probes_ = builder.experimental().AddExternalConnectionAcceptor(
        kFromFd, grpc::InsecureServerCredentials());
    builder.RegisterService(autotuner_.get()).RegisterService(admin_.get());
    if (private_ != nullptr) builder.RegisterService(private_.get());
    server_ = builder.BuildAndStart();
    if (server_ == nullptr) return false;
    SetHealth(true, true);
    listener_.emplace(std::move(sockets), [this](int listening_fd, int fd, bool own) {
      Acceptor::NewConnectionParameters connection;
      connection.listener_fd = listening_fd;
      connection.fd = fd;
      (own ? probes_ : callers_)->HandleNewConnection(&connection);
    });
    return true;
  }

  int port() const override { return listener_->port(); }
  void KeepAwake() override {
    if (own_channel_ == nullptr) own_channel_ = server_->InProcessChannel({});
    grpc::ClientContext context;
    static_cast<void>(
        CallOn(own_channel_, "/grpc.health.v1.Health/Check", context, absl::Milliseconds(200)));
  }
  void Sweep() override { dispatcher_.Sweep(); }
  void SetHealth(bool store, bool devices) override {
    // Each change is sent to whoever watches.
    if (std::exchange(health_, std::pair(store, devices)) == std::pair(store, devices)) return;
    grpc::HealthCheckServiceInterface& health = *server_->GetHealthCheckService();
    for (const char* service : {"", "autotune.v1.Autotuner", "autotune.v1.Admin"})
      health.SetServingStatus(service, store);
    health.SetServingStatus("devices", devices);
  }

  absl::Status Probe() override {
    return listener_->ConnectToSelf([&](int fd) {
      const int channels_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
      if (channels_fd < 0) return absl::UnavailableError(std::strerror(errno));
      grpc::ClientContext context;
      context.AddMetadata(Dispatcher::kProbeHeader, dispatcher_.probe_secret());
      const grpc::Status status =
          CallOn(grpc::CreateInsecureChannelFromFd("self", channels_fd),
                 "/autotune.v1.Autotuner/Lookup", context, absl::Seconds(3));
      return absl::Status(static_cast<absl::StatusCode>(status.error_code()),
                          status.error_message());
    });
  }

 private:
  using Acceptor = grpc::experimental::ExternalConnectionAcceptor;

  const Served served_;
  Dispatcher dispatcher_;
  const std::unique_ptr<grpc::Service> autotuner_ = MakeAutotunerService(served_, dispatcher_);
  const std::unique_ptr<grpc::Service> admin_ = MakeAdminService(served_, dispatcher_);
  std::unique_ptr<grpc::Service> private_;
  std::unique_ptr<Acceptor> callers_;
  std::unique_ptr<Acceptor> probes_;
  std::unique_ptr<grpc::Server> server_;
  std::shared_ptr<grpc::Channel> own_channel_;
  std::optional<Listener> listener_;
  std::pair<bool, bool> health_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const Served& served,
                                                            const std::string& address,
                                                            const TlsFiles& tls,
                                                            const Tokens* tokens, bool open,
                                                            size_t call_memory_bytes) {
  ASSIGN_OR_RETURN(const auto credentials, CredentialsOf(tls));
  absl::StatusOr<Sockets> sockets = ListenOn(address);
  if (!sockets.ok())
    return absl::UnavailableError(absl::StrCat("cannot listen on ", sockets.status().message()));
  Dispatcher::Gate gate{tokens, !tls.client_ca.empty()};
  if (!open) gate.local_port = sockets->port;
  auto server = std::make_unique<GrpcServer>(served, gate, call_memory_bytes);
  if (server->Listen(*std::move(sockets), credentials)) return server;
  return absl::InternalError("gRPC does not start");
}

absl::StatusOr<std::unique_ptr<RpcServer>> RpcServer::StartPrivate(const Served& served,
                                                                   const PrivateParts& parts,
                                                                   const std::string& path,
                                                                   size_t call_memory_bytes) {
  ASSIGN_OR_RETURN(Sockets sockets, ListenOnPath(path));
  auto server = std::make_unique<GrpcServer>(served, Dispatcher::Gate{.only_own_user = true},
                                             call_memory_bytes);
  server->AddPrivateService(parts);
  if (server->Listen(std::move(sockets), grpc::InsecureServerCredentials())) return server;
  return absl::InternalError("gRPC does not start");
}

}  // namespace autotune
