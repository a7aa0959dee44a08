#include "autotuned/connection.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/impl/codegen/proto_utils.h>
#include <grpcpp/security/credentials.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "autotune/base/address.h"
#include "autotune/base/clock.h"
#include "autotune/base/small_file.h"

namespace autotune {
namespace {

using Lite = google::protobuf::MessageLite;
using Stub = grpc::TemplatedGenericStub<Lite, Lite>;

constexpr absl::Duration kPatience = absl::Seconds(10);
// The pause is longer than gRPC's first wait before it connects again.
constexpr absl::Duration kPause = absl::Milliseconds(150);

// Waits for one step of a call at a time, on the caller's thread.
class Steps : public grpc::CompletionQueue {
 public:
  Steps() = default;
  Steps(const Steps&) = delete;
  Steps& operator=(const Steps&) = delete;
  ~Steps() override {
    Shutdown();
    Await();
  }

  // Returns whether the step succeeded.
  bool Await() {
    void* tag = nullptr;
    bool ok = false;
    return Next(&tag, &ok) && ok;
  }
};

grpc::Status CallOnce(Stub& stub, grpc::ClientContext& context, const std::string& path,
                      const Lite& request, Lite& response) {
  Steps steps;
  grpc::Status status;
  const auto call = stub.PrepareUnaryCall(&context, path, request, &steps);
  call->StartCall();
  call->Finish(&response, &status, &steps);
  steps.Await();
  return status;
}

grpc::Status ReadStream(Stub& stub, grpc::ClientContext& context, const std::string& path,
                        const Lite& request, Lite& event, const std::function<void()>& on_event) {
  Steps steps;
  const auto call = stub.PrepareCall(&context, path, &steps);
  call->StartCall(&steps);
  if (steps.Await()) {
    call->WriteLast(request, {}, &steps);
    steps.Await();
    for (call->Read(&event, &steps); steps.Await(); call->Read(&event, &steps)) on_event();
  }
  grpc::Status status;
  call->Finish(&status, &steps);
  steps.Await();
  return status;
}

grpc::ChannelArguments Arguments() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(64 << 20);
  // A shell's http_proxy is for the internet, and would capture even loopback.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Despite its name, this is the time allowed for connecting.
  arguments.SetInt(GRPC_ARG_MIN_RECONNECT_BACKOFF_MS, 5000);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A host that dies in the middle of a long tuning closes no connection.
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 30'000);
  arguments.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  return arguments;
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>> CredentialsOf(
    const ConnectionOptions& options) {
  if (options.certificate_file.empty() != options.key_file.empty())
    return Invalid("a client certificate and its key go together");
  if (!options.tls && options.ca_file.empty() && options.key_file.empty())
    return grpc::InsecureChannelCredentials();
  grpc::SslCredentialsOptions pem;
  for (const auto& [path, text] : {std::pair(&options.ca_file, &pem.pem_root_certs),
                                   {&options.certificate_file, &pem.pem_cert_chain},
                                   {&options.key_file, &pem.pem_private_key}}) {
    if (path->empty()) continue;
    ASSIGN_OR_RETURN(*text, ReadSmallFile(*path));
    if (!absl::StrContains(*text, "-----BEGIN "))
      return Invalid(Printable(*path), ": this is no PEM file");
  }
  return grpc::SslCredentials(pem);
}

absl::StatusOr<std::string> TokenOf(const ConnectionOptions& options) {
  ASSIGN_OR_RETURN(std::string token,
                   options.token_file.empty() ? options.token : ReadSmallFile(options.token_file));
  absl::StripAsciiWhitespace(&token);
  if (token.size() <= 4096 && std::ranges::all_of(token, absl::ascii_isgraph)) return token;
  return Invalid(
      "the token must be one word of visible ASCII characters, without its role and name");
}

class GrpcConnection : public Connection {
 public:
  explicit GrpcConnection(ConnectionOptions options) : options_(std::move(options)) {}

  absl::Status Open() {
    ASSIGN_OR_RETURN(token_, TokenOf(options_));
    ASSIGN_OR_RETURN(const auto credentials, CredentialsOf(options_));
    for (const absl::string_view part : absl::StrSplit(options_.addresses, ',')) {
      const std::string address(absl::StripAsciiWhitespace(part));
      if (!address.starts_with("unix:/")) RETURN_IF_ERROR(HostOf(address).status());
      channels_.push_back(grpc::CreateCustomChannel(address, credentials, Arguments()));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Exchange(const std::string& method, const Message& request, Message& response,
                        const std::function<void()>& on_event, absl::Time deadline) override {
    const std::string path =
        method.starts_with('/')
            ? method
            : absl::StrCat("/autotune.v1.", absl::StrContains(method, '/') ? "" : "Autotuner/",
                           method);
    grpc::Status status;
    bool heard = false;
    const auto take = [&] {
      on_event();
      heard = true;
    };
    // One address may stand for several daemons, as a Kubernetes Service does. So a call that has
    // reached one goes on trying for a while. One that has not is tried a second time.
    absl::Time patience = absl::InfinitePast();
    size_t index = current_;
    for (size_t attempt = 1;; ++attempt, index = (index + 1) % channels_.size()) {
      grpc::ClientContext context;
      if (!token_.empty()) context.AddMetadata("authorization", "Bearer " + token_);
      if (deadline != absl::InfiniteFuture()) context.set_deadline(absl::ToChronoTime(deadline));
      Stub stub(channels_[index]);
      const bool had_heard = std::exchange(heard, false);
      status = on_event ? ReadStream(stub, context, path, request, response, take)
                        : CallOnce(stub, context, path, request, response);
      // gRPC cancels a call that reaches a daemon as it shuts down. No handler returns CANCELLED.
      if (status.error_code() == grpc::CANCELLED && !heard)
        status = {grpc::UNAVAILABLE, "it is shutting down"};
      const bool unreachable = status.error_code() == grpc::UNAVAILABLE;
      current_ = (index + (unreachable || status.error_code() == grpc::DEADLINE_EXCEEDED ? 1 : 0)) %
                 channels_.size();
      if (!unreachable || (heard && method != "Tune")) break;
      const bool reached = heard || absl::StartsWith(context.peer(), "ipv");
      if (reached && (patience == absl::InfinitePast() || (heard && !had_heard)))
        patience = SteadyNow() + kPatience;
      if (attempt % channels_.size() != 0) continue;
      if ((attempt > 1 && SteadyNow() >= patience) || absl::Now() + kPause >= deadline) break;
      absl::SleepFor(kPause);
    }
    const absl::Status converted(static_cast<absl::StatusCode>(status.error_code()),
                                 status.error_message());
    return absl::IsUnavailable(converted)
               ? At("no daemon answers at " + Printable(options_.addresses), converted)
               : converted;
  }

  const ConnectionOptions options_;
  std::string token_;
  std::vector<std::shared_ptr<grpc::Channel>> channels_;
  std::atomic<size_t> current_ = 0;
};

}  // namespace

ConnectionOptions ConnectionOptions::FromEnvironment() {
  const auto value = [](const char* name) {
    return std::string(absl::NullSafeStringView(std::getenv(name)));
  };
  const std::string addresses = value("AUTOTUNED_SERVER");
  return {addresses.empty() ? kDefaultAddress : addresses,
          value("AUTOTUNED_TOKEN"),
          value("AUTOTUNED_TOKEN_FILE"),
          value("AUTOTUNED_TLS") == "1",
          value("AUTOTUNED_TLS_CA"),
          value("AUTOTUNED_TLS_CERT"),
          value("AUTOTUNED_TLS_KEY")};
}

absl::StatusOr<std::unique_ptr<Connection>> Connection::Create(const ConnectionOptions& options) {
  auto connection = std::make_unique<GrpcConnection>(options);
  RETURN_IF_ERROR(connection->Open());
  return connection;
}

}  // namespace autotune
