#include "autotune/answer/answers.h"

#include <algorithm>

#include "autotune/answer/choose.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/known_bad.h"

namespace autotune {
namespace {

v1::Answer Offering(const ScopedProblem& scoped, const v1::Candidate& candidate,
                    v1::Source source) {
  v1::Answer answer = Miss(scoped);
  answer.set_source(source);
  *answer.mutable_algorithm() = candidate.algorithm();
  answer.set_description(candidate.description());
  answer.set_nondeterministic(candidate.nondeterministic());
  answer.set_reduced_precision(IsLessPrecise(candidate));
  if (candidate.has_numerical_flags()) answer.set_numerical_flags(candidate.numerical_flags());
  CopyListPosition(candidate, answer);
  return answer;
}

absl::Status NoneIsLeft(const ScopedProblem& scoped, const v1::TuningResult& result,
                        v1::Constraints constraints, const RuleSet& rules) {
  constraints.set_allow_reduced_precision(true);
  const bool only_precision = std::ranges::any_of(result.kept(), [&](const v1::Measurement& kept) {
    return Exclusion(scoped, constraints, rules, kept.candidate()).empty();
  });
  return absl::NotFoundError(absl::StrCat(
      "it is tuned, but no checked candidate is left under the constraints and denials",
      only_precision ? "; allowing reduced precision would leave one" : ""));
}

}  // namespace

v1::Answer Miss(const ScopedProblem& scoped) {
  v1::Answer answer;
  answer.set_name(scoped.problem.name());
  answer.set_key(scoped.problem.key());
  answer.set_source(v1::SOURCE_MISSING);
  answer.set_device(scoped.scope.key.model);
  *answer.mutable_library() = scoped.scope.device.libraries(0);
  answer.set_cache_state(scoped.scope.key.cache_state);
  return answer;
}

v1::Answer WithError(v1::Answer answer, const absl::Status& error) {
  answer.set_source(v1::SOURCE_MISSING);
  answer.set_error(std::string(error.message()));
  answer.set_error_code(error.raw_code());
  return answer;
}

// The table of known-bad algorithms grows, so it applies to stored results too.
std::string Exclusion(const ScopedProblem& scoped, const v1::Constraints& constraints,
                      const RuleSet& rules, const v1::Candidate& candidate) {
  v1::Constraints relevant = constraints;
  if (!scoped.problem.is_matmul()) AdmitAnyPosition(relevant);
  if (!Admits(relevant, candidate)) return "outside the constraints";
  if (rules.DenialOf(scoped.scope.key, candidate.algorithm()) != nullptr) return "denied";
  return KnownBad(scoped.problem, scoped.scope.device, candidate.algorithm()) ? "known to be bad"
                                                                              : "";
}

absl::StatusOr<ScopedProblem> ScopedProblemOf(const v1::TuningResult& result) {
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(result.problem()));
  return ScopedProblem{std::move(problem),
                       {ResultKey::Of(result), WithOnly(result.device(), result.library())}};
}

v1::Answer AnswerFrom(const ScopedProblem& scoped, const v1::TuningResult& result,
                      const v1::Constraints& constraints, const RuleSet& rules, v1::Source source) {
  const auto admitted = [&](const v1::Candidate& candidate) {
    return Exclusion(scoped, constraints, rules, candidate).empty();
  };
  Choice choice = Choose(result, admitted);
  if (const v1::Rule* pin = rules.PinOf(scoped.scope.key);
      pin != nullptr && admitted(pin->measurement().candidate())) {
    choice.winner = &pin->measurement();
    source = v1::SOURCE_PINNED;
  }
  v1::Answer answer;
  if (choice.winner == nullptr) {
    answer = WithError(Miss(scoped), NoneIsLeft(scoped, result, constraints, rules));
  } else {
    answer = Offering(scoped, choice.winner->candidate(), source);
    answer.set_time_us(choice.winner->time_us());
    answer.set_spread_us(choice.winner->spread_us());
    answer.set_tflops(scoped.problem.Flops() / choice.winner->time_us() / 1e6);
    if (choice.library_default != nullptr)
      answer.set_default_time_us(choice.library_default->time_us());
  }
  if (choice.first_pick != nullptr) answer.set_first_pick_time_us(choice.first_pick->time_us());
  *answer.mutable_coverage() = result.coverage();
  answer.set_revision(result.revision());
  answer.set_id(result.id());
  if (result.provisional()) answer.set_provisional(true);
  return answer;
}

v1::Answer HeuristicAnswer(const ScopedProblem& scoped, const v1::Candidate& pick) {
  return Offering(scoped, pick, v1::SOURCE_HEURISTIC);
}

v1::Answer NeighbourAnswer(const ScopedProblem& scoped, const v1::Candidate& pick,
                           const std::string& neighbour) {
  v1::Answer answer = Offering(scoped, pick, v1::SOURCE_NEIGHBOUR);
  answer.set_neighbour(neighbour);
  return answer;
}

}  // namespace autotune
