// XLA's keys in and XLA's results out, on top of the tuner. service.proto has the contracts.
#ifndef AUTOTUNE_SERVER_XLA_SERVICE_H_
#define AUTOTUNE_SERVER_XLA_SERVICE_H_

#include <functional>

#include "absl/status/statusor.h"
#include "server/tuner.h"

namespace autotune {

absl::StatusOr<v1::LookupXlaResponse> LookupXla(Tuner& tuner, const Fleet& fleet, Store& store,
                                                Ledger& ledger, const v1::LookupXlaRequest& request,
                                                const std::function<bool()>& caller_gone);

// A `caller` that is not empty overrides each report's `reported_by`.
absl::StatusOr<v1::PushXlaResponse> PushXla(Ledger& ledger, const v1::PushXlaRequest& request,
                                            const std::string& caller);

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_XLA_SERVICE_H_
