// Checks a matmul's fast candidates on the other calls that share its TunableOp key.
//
// TunableOp gives one algorithm to calls that differ in beta, the batch strides or the activation.
// An exported entry must therefore be right for all of them.
#ifndef AUTOTUNE_FRAMEWORKS_TORCH_TRIALS_H_
#define AUTOTUNE_FRAMEWORKS_TORCH_TRIALS_H_

#include "absl/status/status.h"
#include "autotune/search/plain_call.h"

namespace autotune::torch {

// Sets `other_calls` of each candidate that beats one of the result's plain calls. After an error,
// none is set.
absl::Status CheckOtherCalls(const Problem& problem, const ProfileOn& profile,
                             v1::TuningResult& result);

}  // namespace autotune::torch

#endif  // AUTOTUNE_FRAMEWORKS_TORCH_TRIALS_H_
