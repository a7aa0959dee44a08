// Chooses hints, which are algorithms that did well on similar problems. It keeps no state.
#ifndef SERVER_JOBS_HINTS_H_
#define SERVER_JOBS_HINTS_H_

#include <vector>

#include "absl/types/span.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// Returns a result's leaders, the most preferred first: the algorithms close to the winner, and
// those that would win under some constraints. They are worth trying on a nearby problem.
std::vector<v1::AlgorithmProto> LeadersOf(const v1::TuningResult& result);

// Adds each algorithm that `search` does not have yet as a hint, while it has room.
void AddHints(absl::Span<const v1::AlgorithmProto> algorithms, v1::SearchOptions& search);

// Hints are taken from this many tuned problems. On LightSeq's published sweeps, their 16 nearest
// winners include the true winner 99 times in 100, and those of 3 problems 93 times.
inline constexpr size_t kHintingNeighbours = 64;

// `neighbours` holds the leaders of tuned problems, the nearest problem first. This adds the 16
// nearest distinct winners, and then the other leaders of the nearest few.
void AddHintsOfNeighbours(absl::Span<const std::vector<v1::AlgorithmProto>> neighbours,
                          v1::SearchOptions& search);

}  // namespace autotune

#endif  // SERVER_JOBS_HINTS_H_
