// The server's end of XLA's two calls. The adapter in autotune/frameworks/xla does the work, and
// service.proto has the contracts. Both functions are thread-safe.
#ifndef SERVER_RPC_XLA_CALLS_H_
#define SERVER_RPC_XLA_CALLS_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/serving/answerer.h"

namespace autotune {

// Returns a stream whose one event is the response.
NewStream<v1::LookupXlaResponse> LookupXla(Answerer& answerer, const Fleet& fleet, Store& store,
                                           Committer& committer, v1::LookupXlaRequest request,
                                           const Caller& caller);

// A `caller` that is not empty overrides each report's `reported_by`.
absl::StatusOr<v1::PushXlaResponse> PushXla(Committer& committer, const v1::PushXlaRequest& request,
                                            const std::string& caller);

}  // namespace autotune

#endif  // SERVER_RPC_XLA_CALLS_H_
