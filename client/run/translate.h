// Between problems, and calls as the library in a program sees them.
#ifndef AUTOTUNE_CLIENT_RUN_TRANSLATE_H_
#define AUTOTUNE_CLIENT_RUN_TRANSLATE_H_

#include <optional>

#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"
#include "client/preload/calls.h"

namespace autotune::run {

// Both are empty for a call that no problem describes. A graph does not say whether its program
// allows TF32.
std::optional<Problem> ProblemOf(const preload::ConvCall& call, bool allow_tf32);
std::optional<Problem> ProblemOf(const preload::MatmulCall& call);

preload::ConvCall CallOf(const v1::Convolution& conv);

// Empty if the driver did not describe the GPU.
std::optional<v1::Target> TargetOf(const preload::Request& request);
v1::ProgramCall ProgramCallOf(const preload::Request& request, const Problem& problem);

// Empty for an offer with no algorithm, or with knobs that the library cannot set.
std::optional<preload::Offer> OfferOf(const v1::Offer& offer);

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_TRANSLATE_H_
