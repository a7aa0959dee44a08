// Builds the v1::Answer that a caller gets. All functions are thread-safe and need no device. A
// problem that cannot be answered gives a miss, and not an error status.
//
//   ASSIGN_OR_RETURN(const ScopedProblem scoped, ScopedProblemOf(result));
//   const v1::Answer answer = AnswerFrom(scoped, result, constraints, rules, v1::SOURCE_STORED);
//   if (answer.source() != v1::SOURCE_MISSING) Use(answer.algorithm());
#ifndef AUTOTUNE_ANSWER_ANSWERS_H_
#define AUTOTUNE_ANSWER_ANSWERS_H_

#include "absl/status/status.h"
#include "autotune/answer/catalog.h"
#include "autotune/answer/rules.h"
#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// A ScopedProblem is a problem with the device model and library version that it is filed under.
struct ScopedProblem {
  Problem problem;
  Scope scope;
};

// Returns the problem and the scope that a stored result answers.
absl::StatusOr<ScopedProblem> ScopedProblemOf(const v1::TuningResult& result);

v1::Answer Miss(const ScopedProblem& scoped);

// Makes `answer` a miss with a reason.
v1::Answer WithError(v1::Answer answer, const absl::Status& error);

// Returns the pin if it can be served, or else the result's choice under the constraints. Returns a
// miss if no candidate meets them.
v1::Answer AnswerFrom(const ScopedProblem& scoped, const v1::TuningResult& result,
                      const v1::Constraints& constraints, const RuleSet& rules, v1::Source source);

// These two return an answer that has no measured time.
v1::Answer HeuristicAnswer(const ScopedProblem& scoped, const v1::Candidate& pick);
// `pick` is as the library lists it for this problem, and won the one with the key `neighbour`.
v1::Answer NeighbourAnswer(const ScopedProblem& scoped, const v1::Candidate& pick,
                           const std::string& neighbour);

// Returns why the candidate cannot be served (constraints, denial or known fault), or "" if it can.
std::string Exclusion(const ScopedProblem& scoped, const v1::Constraints& constraints,
                      const RuleSet& rules, const v1::Candidate& candidate);

}  // namespace autotune

#endif  // AUTOTUNE_ANSWER_ANSWERS_H_
