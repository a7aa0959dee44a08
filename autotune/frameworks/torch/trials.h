// What a matmul's result needs before a program can be given it: the time of what the program would
// run by itself, and a check of each faster candidate on the other calls with its TunableOp key.
#ifndef AUTOTUNE_FRAMEWORKS_TORCH_TRIALS_H_
#define AUTOTUNE_FRAMEWORKS_TORCH_TRIALS_H_

#include <functional>

#include "absl/status/status.h"
#include "autotune/problem/problem.h"
#include "autotune/search/profiler.h"

namespace autotune::torch {

// Calls its second argument with a profiler for the problem.
using ProfileOn =
    std::function<absl::Status(const Problem&, const std::function<absl::Status(Profiler&)>&)>;

// Sets `plain_calls`, and `other_calls` of the candidates that beat one. After an error, what it
// has set holds.
absl::Status AddTrials(const Problem& problem, const ProfileOn& profile, v1::TuningResult& result);

}  // namespace autotune::torch

#endif  // AUTOTUNE_FRAMEWORKS_TORCH_TRIALS_H_
