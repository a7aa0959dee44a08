// Times what a program runs by itself for a matmul, which an answer has to beat.
#ifndef AUTOTUNE_SEARCH_PLAIN_CALL_H_
#define AUTOTUNE_SEARCH_PLAIN_CALL_H_

#include "absl/status/status.h"
#include "autotune/search/profiler.h"

namespace autotune {

// Adds the call by that route to `result.plain_calls`, unless it cannot be run or timed. `result`
// must have a winner, and `profiler` be for its problem.
absl::Status TimePlainCall(Profiler& profiler, v1::PlainCall::Route route,
                           v1::TuningResult& result);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_PLAIN_CALL_H_
