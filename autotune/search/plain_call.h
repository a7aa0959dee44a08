// Times what a program runs by itself for a matmul, which an answer has to beat.
#ifndef AUTOTUNE_SEARCH_PLAIN_CALL_H_
#define AUTOTUNE_SEARCH_PLAIN_CALL_H_

#include <functional>

#include "absl/status/status.h"
#include "autotune/problem/problem.h"
#include "autotune/search/profiler.h"

namespace autotune {

// Calls its second argument with a profiler for the problem.
using ProfileOn =
    std::function<absl::Status(const Problem&, const std::function<absl::Status(Profiler&)>&)>;

// Adds to `result.plain_calls` each route by which a program may run the matmul. A call that cannot
// be run or timed is left out. `result` must have a winner.
absl::Status TimePlainCalls(const Problem& problem, const ProfileOn& profile,
                            v1::TuningResult& result);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_PLAIN_CALL_H_
