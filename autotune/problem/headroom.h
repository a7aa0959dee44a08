#ifndef AUTOTUNE_PROBLEM_HEADROOM_H_
#define AUTOTUNE_PROBLEM_HEADROOM_H_

#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

// Whether published sweeps found the library's default about as fast as any algorithm, for such a
// problem on such a device. That holds for large, aligned matmuls on data-centre GPUs.
bool HasLittleToGain(const Problem& problem, const v1::Device& device);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_HEADROOM_H_
