#include "client/run/request_handler.h"

#include "autotune/base/json.h"
#include "autotune/base/text.h"

namespace autotune::run {

std::string RequestHandler::Reply(const std::string& json, pid_t from) {
  wire::RunRequest request;
  wire::RunReply reply;
  absl::Status status = FromJson(json, request);
  if (status.ok()) {
    status = Handle(request, from, reply);
  } else {
    notes_.Say(absl::StrCat("a process sent a request that cannot be read: ", status.message()));
  }
  if (!status.ok()) {
    reply.Clear();
    reply.set_error_code(absl::StatusCodeToString(status.code()));
    reply.set_error(Printable(status.message()));
  }
  return ToJson(reply, JsonDefaults::kOmit);
}

absl::Status RequestHandler::Handle(const wire::RunRequest& request, pid_t from,
                                    wire::RunReply& reply) {
  switch (request.request_case()) {
    case wire::RunRequest::kLibraryCall:
      *reply.mutable_library_call() = calls_.Answer(request.library_call(), from);
      break;
    case wire::RunRequest::kNote:
      notes_.Say(request.note());
      break;
    case wire::RunRequest::kGetOptions:
      reply.set_has_build_id(!options_.build_id.empty());
      break;
    case wire::RunRequest::kLookupXla:
      return xla_.Lookup(request.lookup_xla(), from, *reply.mutable_lookup_xla());
    case wire::RunRequest::kPushXla:
      return xla_.Push(request.push_xla(), *reply.mutable_push_xla());
    case wire::RunRequest::kXlaCompiled:
      xla_.Count(request.xla_compiled());
      break;
    case wire::RunRequest::kDevices:
      configs_.Describe(request.devices(), from);
      break;
    case wire::RunRequest::kConfigCall:
      return configs_.Call(request.config_call(), from, *reply.mutable_config_call());
    case wire::RunRequest::REQUEST_NOT_SET:
      return Invalid("the request is empty");
  }
  return absl::OkStatus();
}

}  // namespace autotune::run
