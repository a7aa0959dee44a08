// XLA's keys in and XLA's results out, on top of the answerer. service.proto has the contracts.
#ifndef SERVER_SERVING_XLA_H_
#define SERVER_SERVING_XLA_H_

#include <string>

#include "absl/status/statusor.h"
#include "server/serving/answerer.h"

namespace autotune {

// Its one event is the response.
NewStream<v1::LookupXlaResponse> LookupXla(Answerer& answerer, const Fleet& fleet, Store& store,
                                           Committer& committer, v1::LookupXlaRequest request,
                                           const Caller& caller);

// A `caller` that is not empty overrides each report's `reported_by`.
absl::StatusOr<v1::PushXlaResponse> PushXla(Committer& committer, const v1::PushXlaRequest& request,
                                            const std::string& caller);

}  // namespace autotune

#endif  // SERVER_SERVING_XLA_H_
