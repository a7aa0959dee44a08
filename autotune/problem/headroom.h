// Predicts whether tuning has little to gain: published sweeps found the library's default about as
// fast as any algorithm for large, aligned matmuls on data-centre GPUs.
#ifndef AUTOTUNE_PROBLEM_HEADROOM_H_
#define AUTOTUNE_PROBLEM_HEADROOM_H_

#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

bool HasLittleToGain(const Problem& problem, const v1::Device& device);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_HEADROOM_H_
