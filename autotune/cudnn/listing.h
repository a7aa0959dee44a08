#ifndef AUTOTUNE_CUDNN_LISTING_H_
#define AUTOTUNE_CUDNN_LISTING_H_

#include "absl/status/statusor.h"
#include "autotune/cudnn/planner.h"

namespace autotune::cudnn {

// Implements Planner::List for a convolution: heuristic modes A, B and fallback, then the sweep of
// engines and knobs. docs/libraries.md says which knob values it tries.
absl::StatusOr<bool> ListCandidates(const v1::Convolution& conv, const Context& context,
                                    const ListOptions& options, const CandidateSink& sink);

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_LISTING_H_
