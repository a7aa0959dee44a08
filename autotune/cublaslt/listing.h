#ifndef AUTOTUNE_CUBLASLT_LISTING_H_
#define AUTOTUNE_CUBLASLT_LISTING_H_

#include "absl/status/statusor.h"
#include "autotune/cublaslt/planner.h"

namespace autotune::cublaslt {

// Implements Planner::List for a matmul: the heuristic lists, XLA's first; each id's own
// heuristics; then the sweep. docs/libraries.md gives its stages. `descriptors` must be bound.
absl::StatusOr<bool> ListCandidates(const Descriptors& descriptors, const Context& context,
                                    const ListOptions& options, const CandidateSink& sink);

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_LISTING_H_
