// Translates between problems and offers on one side, and the messages of run.proto on the other.
// All functions are thread-safe.
#ifndef CLIENT_RUN_TRANSLATE_H_
#define CLIENT_RUN_TRANSLATE_H_

#include <optional>

#include "autotune/problem/problem.h"
#include "autotune/v1/run.pb.h"

namespace autotune::run {

// Returns nothing for a graph that no problem describes, such as one whose tensors have gaps. A
// graph does not say whether its program allows TF32, so the caller must.
std::optional<Problem> ProblemOf(const wire::ConvolutionGraph& graph, bool allow_tf32);
// Returns the graph that a program builds for a convolution.
wire::ConvolutionGraph GraphOf(const v1::Convolution& conv);

// Returns nothing for an offer with no algorithm, or with knobs that the library cannot set.
std::optional<wire::LibraryReply::Offer> OfferOf(const v1::Offer& offer);

}  // namespace autotune::run

#endif  // CLIENT_RUN_TRANSLATE_H_
