// The table of algorithms with published faults. Some faults depend on the caller's data or set-up,
// so the check alone would not find them.
#ifndef AUTOTUNE_PROBLEM_KNOWN_BAD_H_
#define AUTOTUNE_PROBLEM_KNOWN_BAD_H_

#include <optional>
#include <string>

#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

// Returns why `algorithm` must not be run or served with the library in `device`, or nothing.
std::optional<std::string> KnownBad(const Problem& problem, const v1::Device& device,
                                    const v1::AlgorithmProto& algorithm);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_KNOWN_BAD_H_
