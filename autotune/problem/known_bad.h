#ifndef AUTOTUNE_PROBLEM_KNOWN_BAD_H_
#define AUTOTUNE_PROBLEM_KNOWN_BAD_H_

#include <optional>
#include <string>

#include "autotune/problem/problem.h"
#include "autotune/v1/result.pb.h"

namespace autotune {

// Why `algorithm` must not be run or served, if a published fault covers it. Some of these faults
// depend on the caller's data or set-up, so the check alone would not find them. The library
// version is the one in `device`.
std::optional<std::string> KnownBad(const Problem& problem, const v1::Device& device,
                                    const v1::AlgorithmProto& algorithm);

}  // namespace autotune

#endif  // AUTOTUNE_PROBLEM_KNOWN_BAD_H_
