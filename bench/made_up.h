// Results that nothing measured, to fill stores for tests and benchmarks.

#ifndef BENCH_MADE_UP_H_
#define BENCH_MADE_UP_H_

#include <cstdint>

#include "autotune/v1/record.pb.h"

namespace autotune {

// Distinct for each `index`, as a compiler would send it: convolutions and matmuls by turns.
v1::Problem MadeUpProblem(int64_t index);

// For that problem on an H100, with `kept` candidates. The first takes `time_us`, the last is the
// default, and their ids count from 1.
v1::Record MadeUpResult(int64_t index, double time_us = 100, int kept = 8);

}  // namespace autotune

#endif  // BENCH_MADE_UP_H_
