// Compares what is served, under the default constraints, on two devices or library versions.
#ifndef SERVER_ADMIN_DIFF_H_
#define SERVER_ADMIN_DIFF_H_

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/sqlite/store.h"

namespace autotune {

// Two tunings of one kernel differ by about this much.
inline constexpr double kNoticeable = 1.02;

absl::StatusOr<v1::DiffResponse> Diff(Store& store, const v1::DiffRequest& request);

// Fills in the gain's slowdowns. Noisy results are not compared.
absl::Status AddSlowdowns(Store& store, v1::CacheState cache_state, v1::ModelGain& gain);

}  // namespace autotune

#endif  // SERVER_ADMIN_DIFF_H_
