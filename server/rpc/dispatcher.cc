#include "server/rpc/dispatcher.h"

#include <grpc/grpc_security_constants.h>
#include <unistd.h>

#include <algorithm>
#include <new>
#include <utility>
#include <vector>

#include "autotune/base/digest.h"
#include "autotune/base/text.h"
#include "autotune/records/records.h"
#include "server/rpc/local_user.h"

namespace autotune {
namespace {

absl::string_view HeaderOf(const Context& context, const char* name) {
  const auto header = context.client_metadata().find(name);
  if (header == context.client_metadata().end()) return "";
  return {header->second.data(), header->second.size()};
}

bool CameOverTls(const Context& context) {
  const auto peer = context.auth_context();
  return peer != nullptr &&
         std::ranges::count(peer->FindPropertyValues(GRPC_TRANSPORT_SECURITY_TYPE_PROPERTY_NAME),
                            grpc::string_ref(GRPC_SSL_TRANSPORT_SECURITY_TYPE)) > 0;
}

// gRPC would keep its own copy until the call ends.
absl::StatusOr<std::string> TakeRequest(const Bytes& request) {
  std::vector<grpc::Slice> slices;
  if (request.Length() > 0 && !request.Dump(&slices).ok())
    return Invalid("the request cannot be read");
  std::string bytes;
  try {
    bytes.reserve(request.Length());
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the daemon is out of memory; try again later");
  }
  for (const grpc::Slice& slice : slices) bytes.append(slice.begin(), slice.end());
  const_cast<Bytes&>(request).Clear();
  return bytes;
}

class Refusal : public StreamReply {
 public:
  explicit Refusal(const grpc::Status& status) { Finish(status); }
  void OnDone() override { delete this; }
};

}  // namespace

Dispatcher::Dispatcher(const Gate& gate, Monitor& monitor, size_t memory_bytes)
    : gate_(gate),
      probe_secret_(NewResultId() + NewResultId()),
      monitor_(monitor),
      budget_(memory_bytes) {}

absl::StatusOr<Identity> Dispatcher::Identify(const Context& context, Role role, Work work) const {
  Identity identity;
  if (const absl::string_view secret = HeaderOf(context, kProbeHeader);
      !secret.empty() && Digest(secret) == Digest(probe_secret_)) {
    identity = {.role = Role::kRead, .is_probe = true};
  } else if (gate_.tokens != nullptr) {
    ASSIGN_OR_RETURN(identity, gate_.tokens->Identify(HeaderOf(context, "authorization")));
  } else if (gate_.names_in_certificates) {
    // The probe's way in has no TLS, and so asks for no certificate.
    if (!CameOverTls(context)) return absl::UnauthenticatedError("this needs a client certificate");
    const std::vector<grpc::string_ref> names = context.auth_context()->GetPeerIdentity();
    if (!names.empty()) identity.name = Printable({names[0].data(), names[0].size()});
  } else if (gate_.local_port) {
    // Asking the kernel would slow every lookup, so it is done only for the role or for the log.
    const bool asks = role > Role::kTune || work == Work::kOperating;
    identity = LocalIdentity(asks ? UserAt(context.peer(), *gate_.local_port) : std::nullopt);
  } else if (gate_.only_own_user) {
    identity = LocalIdentity(geteuid());
  }
  RETURN_IF_ERROR(identity.Require(role));
  return identity;
}

absl::StatusOr<Dispatcher::Admitted> Dispatcher::Admit(StreamCall call, Role role, Work work,
                                                       Handler handle) {
  const auto kind = static_cast<size_t>(work);
  ASSIGN_OR_RETURN(Identity identity, Identify(*call.context, role, work));
  auto open = std::make_shared<OpenCall>(*call.context, pools_.at(kind), budget_, hooks_);
  RETURN_IF_ERROR(open->Hold(call.request->Length()));
  ASSIGN_OR_RETURN(std::string request, TakeRequest(*call.request));
  const MutexLock lock(mutex_);
  if (open_.at(kind).size() == kMaxCallsPerWork) {
    return absl::ResourceExhaustedError(
        absl::StrCat(kMaxCallsPerWork, " calls are waiting already; try again later"));
  }
  open_.at(kind).emplace(open.get(), open);
  return Admitted{std::move(open), [identity = std::move(identity), handle = std::move(handle),
                                    request = std::move(request)](const Caller& caller) mutable {
                    return handle({std::move(identity), caller}, std::move(request));
                  }};
}

void Dispatcher::Forget(OpenCall* call) {
  const MutexLock lock(mutex_);
  for (auto& calls : open_) calls.erase(call);
}

void Dispatcher::Sweep() {
  constexpr absl::Duration kPatience = absl::Seconds(10);
  if (!budget_.TakePressure()) return;
  std::vector<std::shared_ptr<OpenCall>> all;
  {
    const MutexLock lock(mutex_);
    for (const auto& calls : open_) {
      for (const auto& [address, call] : calls) all.push_back(call);
    }
  }
  for (const auto& call : all) call->CancelIfStalled(kPatience);
}

grpc::Status Dispatcher::Conclude(const absl::Status& status) {
  if (absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status)) monitor_.CountRefusal();
  // It travels in a header, and those are limited to 8 KiB after escaping.
  return {static_cast<grpc::StatusCode>(status.code()),
          std::string(status.message().substr(0, 2000))};
}

UnaryReply* Dispatcher::Inline(
    UnaryCall call, Role role,
    const std::function<absl::StatusOr<std::string>(const Identity&)>& handle) {
  const absl::StatusOr<Identity> identity = Identify(*call.context, role, Work::kAnswering);
  absl::StatusOr<std::string> response = identity.ok() ? handle(*identity) : identity.status();
  if (response.ok()) *call.response = BytesOf(std::move(*response));
  UnaryReply* reply = call.context->DefaultReactor();
  reply->Finish(Conclude(response.status()));
  return reply;
}

UnaryReply* Dispatcher::Dispatch(UnaryCall call, Role role, Work work, Handler handle) {
  absl::StatusOr<Admitted> admitted =
      Admit({call.context, call.request}, role, work, std::move(handle));
  if (admitted.ok())
    return admitted->call->StartUnary(std::move(admitted->make_stream), *call.response);
  UnaryReply* reply = call.context->DefaultReactor();
  reply->Finish(Conclude(admitted.status()));
  return reply;
}

StreamReply* Dispatcher::Dispatch(StreamCall call, Role role, Work work, Handler handle) {
  absl::StatusOr<Admitted> admitted = Admit(call, role, work, std::move(handle));
  return admitted.ok() ? admitted->call->StartStream(std::move(admitted->make_stream))
                       : new Refusal(Conclude(admitted.status()));
}

}  // namespace autotune
