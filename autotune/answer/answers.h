// The forms of an answer.
#ifndef AUTOTUNE_ANSWER_ANSWERS_H_
#define AUTOTUNE_ANSWER_ANSWERS_H_

#include "absl/status/status.h"
#include "autotune/answer/catalog.h"
#include "autotune/answer/rules.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// A problem that has a place in the store.
struct ScopedProblem {
  Problem problem;
  Scope scope;
};

// The one that a stored result answers.
absl::StatusOr<ScopedProblem> ScopedProblemOf(const v1::TuningResult& result);

v1::Answer Miss(const ScopedProblem& scoped);

// Makes `answer` a miss with a reason.
v1::Answer WithError(v1::Answer answer, const absl::Status& error);

// The pin, or else the result's choice under the constraints. A miss if none of its candidates
// meets them.
v1::Answer AnswerFrom(const ScopedProblem& scoped, const v1::TuningResult& result,
                      const v1::Constraints& constraints, const RuleSet& rules, v1::Source source);

// Neither of these has a time in it.
v1::Answer HeuristicAnswer(const ScopedProblem& scoped, const v1::Candidate& pick);
// `pick` is as the library lists it for this problem, and won the one with the key `neighbour`.
v1::Answer NeighbourAnswer(const ScopedProblem& scoped, const v1::Candidate& pick,
                           const std::string& neighbour);

// Why the candidate cannot be served: the constraints, a denial or a known fault. Empty if it can.
std::string Exclusion(const ScopedProblem& scoped, const v1::Constraints& constraints,
                      const RuleSet& rules, const v1::Candidate& candidate);

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_ANSWERS_H_
