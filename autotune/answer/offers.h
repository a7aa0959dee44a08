// Decides which stored algorithm a running program may be given in place of its library's own pick.
// docs/run.md has the rules. All functions are thread-safe.
#ifndef AUTOTUNE_ANSWER_OFFERS_H_
#define AUTOTUNE_ANSWER_OFFERS_H_

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "autotune/answer/answers.h"
#include "autotune/problem/statistics.h"
#include "autotune/v1/offer.pb.h"

namespace autotune {

// A matmul's algorithm must save this much, which is more than serving a call adds to the host's
// time. docs/performance.md has the measurement.
inline constexpr double kServingCostUs = 0.1;

// A matmul gets one offer. A convolution gets one for a program with cuDNN's default settings,
// and a second if that one is nondeterministic. An offer with no algorithm says why.
// `call.problem` is not read.
std::vector<v1::Offer> OffersFor(const ScopedProblem& scoped, const v1::TuningResult& result,
                                 const v1::ProgramCall& call, const v1::Constraints& constraints,
                                 const RuleSet& rules);

// Returns the call that most programs make for a problem, under their default settings.
v1::ProgramCall UsualCall(const Problem& problem);

// The frameworks' adapters share the following parts of a matmul's offer.

// Returns the time of what the program runs by itself with that workspace, if that was timed.
std::optional<Estimate> OwnEstimate(const v1::TuningResult& result, v1::PlainCall::Route route,
                                    uint64_t workspace_bytes, uint32_t reduction_mask);

// Returns why the program must not have a candidate, or nothing if it may.
using Objection = std::function<std::string(const v1::Measurement&)>;

// Offers the pin, or else the first candidate that beats `own` by `margin_us` with no objection.
v1::Offer MatmulOffer(const ScopedProblem& scoped, const v1::TuningResult& result,
                      const std::optional<Estimate>& own, double margin_us, const RuleSet& rules,
                      const Objection& objection);

// This mask has all the bits of cublasLtReductionScheme_t.
inline constexpr uint32_t kAnyReduction = 7;

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_OFFERS_H_
