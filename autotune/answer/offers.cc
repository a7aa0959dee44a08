#include "autotune/answer/offers.h"

#include <algorithm>

#include "autotune/answer/choose.h"
#include "autotune/base/text.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

constexpr uint64_t kConvWorkspaceBytes = 256 << 20;

v1::Offer OfferOf(const ScopedProblem& scoped, const v1::Measurement* measurement,
                  double default_time_us) {
  v1::Offer offer;
  *offer.mutable_problem() = scoped.problem.proto();
  offer.set_default_time_us(default_time_us);
  offer.set_time_us(measurement != nullptr ? measurement->time_us() : default_time_us);
  if (measurement != nullptr) {
    *offer.mutable_algorithm() = measurement->candidate().algorithm();
    offer.set_description(measurement->candidate().description());
  }
  return offer;
}

// Returns the result's copy of the pinned candidate, which may know more than the pin, or null.
const v1::Measurement* PinnedIn(const ScopedProblem& scoped, const v1::TuningResult& result,
                                const RuleSet& rules) {
  const v1::Rule* pin = rules.PinOf(scoped.scope.key);
  if (pin == nullptr) return nullptr;
  for (const v1::Measurement& kept : result.kept()) {
    if (AlgorithmKey(kept.candidate().algorithm()) == AlgorithmKey(pin->algorithm())) return &kept;
  }
  return &pin->measurement();
}

v1::Offer LeftOut(const ScopedProblem& scoped, double default_time_us, std::string why) {
  v1::Offer offer = OfferOf(scoped, nullptr, default_time_us);
  offer.set_left_out(std::move(why));
  return offer;
}

v1::Offer DefaultIsBest(const ScopedProblem& scoped, double default_time_us, std::string why) {
  v1::Offer offer = LeftOut(scoped, default_time_us, std::move(why));
  offer.set_default_is_best(true);
  return offer;
}

// Returns what a program ends up with if it times cuDNN's suggestions. Where the result may lack
// that candidate, no gain can be claimed over `winner`.
const v1::Measurement* FastestSuggestion(const v1::TuningResult& result,
                                         const v1::Measurement* winner, bool deterministic) {
  const v1::Measurement* fastest = nullptr;
  for (const v1::Measurement& kept : result.kept()) {
    if (kept.candidate().has_heuristic_rank() &&
        (fastest == nullptr || kept.time_us() < fastest->time_us())) {
      fastest = &kept;
    }
  }
  const bool known = result.coverage().kept_fastest_suggestion() &&
                     !(deterministic && fastest->candidate().nondeterministic());
  return known ? fastest : winner;
}

// The library cannot tell what a program allows, but the program filters the list that it gets. So
// whatever cuDNN's own first pick does, the program either accepts or sees to itself.
std::vector<v1::Offer> ConvolutionOffers(const ScopedProblem& scoped,
                                         const v1::TuningResult& result,
                                         const v1::ProgramCall& call, v1::Constraints constraints,
                                         const RuleSet& rules) {
  const v1::Measurement* first_pick = Choose(result, [](const auto&) { return true; }).first_pick;
  if (first_pick == nullptr) return {LeftOut(scoped, 0, "none of cuDNN's own picks was timed")};
  const v1::Measurement* pinned = PinnedIn(scoped, result, rules);
  if (result.coverage().noisy() && pinned == nullptr)
    return {LeftOut(scoped, first_pick->time_us(), "its times are noisy")};

  // A program that times the suggestions accepts any of them.
  v1::Constraints of_suggestions = constraints;
  of_suggestions.set_allow_reduced_precision(true);
  const v1::Candidate& first = first_pick->candidate();
  if (!constraints.has_max_workspace_bytes())
    constraints.set_max_workspace_bytes(std::max(kConvWorkspaceBytes, WorkspaceBytes(first)));
  const bool any_precision = constraints.allow_reduced_precision();
  if (IsLessPrecise(first)) constraints.set_allow_reduced_precision(true);
  if (first.nondeterministic()) constraints.set_allow_nondeterministic(true);
  of_suggestions.set_allow_nondeterministic(true);

  bool deterministic = call.deterministic();
  const auto admitted = [&](const v1::Candidate& candidate) {
    if (deterministic && candidate.nondeterministic()) return false;
    if (call.times_suggestions() && candidate.has_heuristic_rank())
      return Exclusion(scoped, of_suggestions, rules, candidate).empty();
    // A plan that compiles would hold up every start of the program by seconds.
    return Exclusion(scoped, constraints, rules, candidate).empty() &&
           (any_precision || first.transform() || !candidate.transform()) &&
           (any_precision || first.reduced_precision() || !candidate.reduced_precision()) &&
           (first.runtime_compiled() || !candidate.runtime_compiled());
  };
  std::vector<v1::Offer> offers;
  for (;; deterministic = true) {
    Choice choice = Choose(result, admitted);
    if (pinned != nullptr && admitted(pinned->candidate())) choice.winner = pinned;
    const v1::Measurement* own = deterministic ? choice.library_default : first_pick;
    if (choice.winner == nullptr || own == nullptr) break;
    // Limits may leave only a slower one, which is worth it only in place of a forbidden one.
    if (!deterministic && choice.winner != pinned && choice.winner->time_us() > own->time_us() &&
        !Admits(constraints, first)) {
      break;
    }
    if (call.times_suggestions()) own = FastestSuggestion(result, choice.winner, deterministic);
    v1::Offer& offer = offers.emplace_back(OfferOf(scoped, choice.winner, own->time_us()));
    offer.set_default_is_best(choice.winner == own);
    if (!choice.winner->candidate().nondeterministic()) break;
  }
  if (!offers.empty()) return offers;
  return {DefaultIsBest(scoped, first_pick->time_us(),
                        "nothing within the limits beats cuDNN's first pick")};
}

bool AllowsReduction(uint32_t mask, const v1::Candidate& candidate) {
  return (KnobOr(candidate.algorithm(), kLtReduction, 0) & ~int64_t{mask}) == 0;
}

v1::Offer OfferForMatmulCall(const ScopedProblem& scoped, const v1::TuningResult& result,
                             const v1::ProgramCall& call, v1::Constraints constraints,
                             const RuleSet& rules) {
  // The call's own mask says which partial sums it allows.
  const bool any_precision = constraints.allow_reduced_precision();
  constraints.set_allow_reduced_precision(true);
  constraints.set_allow_nondeterministic(false);
  const auto objection = [&](const v1::Measurement& kept) -> std::string {
    const v1::Candidate& candidate = kept.candidate();
    if (WorkspaceBytes(candidate) > call.workspace_bytes())
      return absl::StrCat("needs ", FormatBytes(WorkspaceBytes(candidate)), " of workspace");
    if (!AllowsReduction(call.reduction_mask(), candidate))
      return "sums its parts in a way that the program forbids";
    if (candidate.transform() && !any_precision) return "is less precise than a direct sum";
    const std::string why = Exclusion(scoped, constraints, rules, candidate);
    return why.empty() ? "" : "is " + why;
  };
  return MatmulOffer(
      scoped, result,
      OwnEstimate(result, call.route(), call.workspace_bytes(), call.reduction_mask()),
      kServingCostUs, rules, objection);
}

}  // namespace

std::vector<v1::Offer> OffersFor(const ScopedProblem& scoped, const v1::TuningResult& result,
                                 const v1::ProgramCall& call, const v1::Constraints& constraints,
                                 const RuleSet& rules) {
  if (scoped.problem.is_convolution())
    return ConvolutionOffers(scoped, result, call, constraints, rules);
  if (!scoped.problem.is_matmul()) return {};
  return {OfferForMatmulCall(scoped, result, call, constraints, rules)};
}

v1::ProgramCall UsualCall(const Problem& problem) {
  // NVIDIA recommends this workspace for cuBLAS on an H100, and frameworks give it that much.
  constexpr uint64_t kCublasWorkspaceBytes = 32 << 20;
  v1::ProgramCall call;
  if (!problem.is_matmul()) return call;
  const bool classic = IsClassicGemm(problem.matmul());
  call.set_route(classic ? v1::PlainCall::CUBLAS : v1::PlainCall::CUBLASLT);
  call.set_workspace_bytes(classic ? kCublasWorkspaceBytes : kUsualLtWorkspaceBytes);
  call.set_reduction_mask(kAnyReduction);
  return call;
}

std::optional<Estimate> OwnEstimate(const v1::TuningResult& result, v1::PlainCall::Route route,
                                    uint64_t workspace_bytes, uint32_t reduction_mask) {
  std::optional<Estimate> own;
  const auto plain = std::ranges::find(result.plain_calls(), route, &v1::PlainCall::route);
  if (plain != result.plain_calls().end()) own = EstimateOf(*plain);
  if (route == v1::PlainCall::CUBLAS) return own;
  // The plain call is exact for the limits that it was timed under.
  if (own && workspace_bytes == kUsualLtWorkspaceBytes && reduction_mask == kAnyReduction)
    return own;
  if (workspace_bytes < kUsualLtWorkspaceBytes || reduction_mask != kAnyReduction) own.reset();
  const v1::Measurement* first = Choose(result, [&](const v1::Candidate& candidate) {
                                   return WorkspaceBytes(candidate) <= workspace_bytes &&
                                          AllowsReduction(reduction_mask, candidate);
                                 }).library_default;
  if (first != nullptr && (!own || first->time_us() < own->time_us)) own = EstimateOf(*first);
  return own;
}

v1::Offer MatmulOffer(const ScopedProblem& scoped, const v1::TuningResult& result,
                      const std::optional<Estimate>& own, double margin_us, const RuleSet& rules,
                      const Objection& objection) {
  if (!own) return LeftOut(scoped, 0, "the program's own call was not timed");
  const v1::Measurement* pinned = PinnedIn(scoped, result, rules);
  if (pinned != nullptr && objection(*pinned).empty()) return OfferOf(scoped, pinned, own->time_us);
  if (result.coverage().noisy()) return LeftOut(scoped, own->time_us, "its times are noisy");
  std::string first_objection;
  for (const v1::Measurement& kept : result.kept()) {
    if (kept.time_us() + margin_us >= own->time_us || !BeatsBeyondNoise(EstimateOf(kept), *own))
      continue;
    std::string why = objection(kept);
    if (why.empty()) return OfferOf(scoped, &kept, own->time_us);
    if (first_objection.empty()) first_objection = std::move(why);
  }
  return DefaultIsBest(scoped, own->time_us,
                       first_objection.empty() ? "nothing beats the program's own call"
                                               : "the faster algorithm " + first_objection);
}

}  // namespace autotune
