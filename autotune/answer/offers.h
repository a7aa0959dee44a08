// Which stored algorithm a running program may be given in place of its library's own pick.
// docs/run.md has the rules.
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

// A matmul's algorithm must save this much. A call that is served costs the host less than this
// more than one that is not, as docs/performance.md shows.
inline constexpr double kServingCostUs = 0.1;

// A matmul gets one offer. A convolution gets one for a program with cuDNN's default settings,
// and a second if that one is nondeterministic. An offer with no algorithm says why.
// `call.problem` is not read.
std::vector<v1::Offer> OffersFor(const ScopedProblem& scoped, const v1::TuningResult& result,
                                 const v1::ProgramCall& call, const v1::Constraints& constraints,
                                 const RuleSet& rules);

// Returns the call that most programs make for a problem, under their default settings.
v1::ProgramCall UsualCall(const Problem& problem);

// The parts of a matmul's offer, which frameworks' adapters share.

// What the program would run by itself with that workspace. Empty if it was not timed.
std::optional<Estimate> OwnEstimate(const v1::TuningResult& result, v1::PlainCall::Route route,
                                    uint64_t workspace_bytes, uint32_t reduction_mask);

// Returns why the program must not have a candidate, or nothing if it may.
using Objection = std::function<std::string(const v1::Measurement&)>;

// The pin, or else the first candidate that beats `own` by `margin_us` and meets no objection.
v1::Offer MatmulOffer(const ScopedProblem& scoped, const v1::TuningResult& result,
                      const std::optional<Estimate>& own, double margin_us, const RuleSet& rules,
                      const Objection& objection);

// All the bits of cublasLtReductionScheme_t.
inline constexpr uint32_t kAnyReduction = 7;

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_OFFERS_H_
