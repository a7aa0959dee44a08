#include "autotune/answer/offers.h"

#include <algorithm>
#include <tuple>

#include "autotune/answer/choose.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/data_type.h"
#include "autotune/search/statistics.h"

namespace autotune {
namespace {

constexpr uint64_t kConvWorkspaceBytes = 256 << 20;

v1::Offer OfferOf(const Question& question, const v1::Measurement* measurement,
                  double default_time_us) {
  v1::Offer offer;
  *offer.mutable_problem() = question.problem.proto();
  offer.set_default_time_us(default_time_us);
  offer.set_time_us(measurement != nullptr ? measurement->time_us() : default_time_us);
  if (measurement != nullptr) {
    *offer.mutable_algorithm() = measurement->candidate().algorithm();
    offer.set_description(measurement->candidate().description());
  }
  return offer;
}

// The pinned candidate as the result has it, which may know more than the pin. Null if none is.
const v1::Measurement* PinnedIn(const Question& question, const v1::TuningResult& result,
                                const RuleSet& rules) {
  const v1::Rule* pin = rules.PinOf(question.scope.key);
  if (pin == nullptr) return nullptr;
  for (const v1::Measurement& kept : result.kept()) {
    if (AlgorithmKey(kept.candidate().algorithm()) == AlgorithmKey(pin->algorithm())) return &kept;
  }
  return &pin->measurement();
}

// The library cannot tell what a program allows, but the program filters the list that it gets. So
// whatever cuDNN's own first pick does, the program either accepts or sees to itself.
std::vector<v1::Offer> ConvolutionOffers(const Question& question, const v1::TuningResult& result,
                                         v1::Constraints constraints, const RuleSet& rules) {
  const v1::Measurement* first_pick = Choose(result, [](const auto&) { return true; }).first_pick;
  if (first_pick == nullptr) {
    v1::Offer offer = OfferOf(question, nullptr, 0);
    offer.set_left_out("none of cuDNN's own picks was timed");
    return {offer};
  }
  const v1::Candidate& first = first_pick->candidate();
  if (!constraints.has_max_workspace_bytes())
    constraints.set_max_workspace_bytes(std::max(kConvWorkspaceBytes, WorkspaceBytes(first)));
  const bool any_precision = constraints.allow_reduced_precision();
  if (IsLessPrecise(first)) constraints.set_allow_reduced_precision(true);
  if (first.nondeterministic()) constraints.set_allow_nondeterministic(true);

  // A plan that compiles would hold up every start of the program by seconds.
  const auto admitted = [&](const v1::Candidate& candidate) {
    return Exclusion(question, constraints, rules, candidate).empty() &&
           (any_precision || first.transform() || !candidate.transform()) &&
           (any_precision || first.reduced_precision() || !candidate.reduced_precision()) &&
           (first.runtime_compiled() || !candidate.runtime_compiled());
  };
  const v1::Measurement* pinned = PinnedIn(question, result, rules);
  std::vector<v1::Offer> offers;
  for (;; constraints.set_allow_nondeterministic(false)) {
    Choice choice = Choose(result, admitted);
    if (pinned != nullptr && admitted(pinned->candidate())) choice.winner = pinned;
    const v1::Measurement* own = offers.empty() ? first_pick : choice.library_default;
    if (choice.winner == nullptr || own == nullptr) break;
    // Limits may leave only a slower one, which is worth it only in place of a forbidden one.
    if (offers.empty() && choice.winner != pinned && choice.winner->time_us() > own->time_us() &&
        !Admits(constraints, first)) {
      break;
    }
    offers.push_back(OfferOf(question, choice.winner, own->time_us()));
    if (!choice.winner->candidate().nondeterministic()) break;
  }
  if (offers.empty()) {
    offers.push_back(OfferOf(question, nullptr, first_pick->time_us()));
    offers[0].set_left_out("nothing within the limits beats cuDNN's first pick");
  }
  return offers;
}

// Why PyTorch must not have a candidate that is fast enough. Empty if it may.
std::string Objection(const Question& question, const v1::Measurement& kept,
                      const OfferTerms& terms, const RuleSet& rules) {
  const v1::Candidate& candidate = kept.candidate();
  if (WorkspaceBytes(candidate) > terms.constraints.max_workspace_bytes())
    return absl::StrCat("needs ", FormatBytes(WorkspaceBytes(candidate)), " of workspace");
  if (std::string why = Exclusion(question, terms.constraints, rules, candidate); !why.empty())
    return "is " + why;
  if (HasUndocumentedLtKnob(candidate.algorithm())) return "has a setting that TunableOp lacks";
  if (kept.other_calls() == v1::Measurement::NOT_CHECKED)
    return "is not checked on the other calls with its key";
  if (kept.other_calls() == v1::Measurement::SOME_WRONG)
    return "is wrong for another call with its key";
  if (terms.guarded) return "";
  // PyTorch turns TF32 off for some of its own operations, and their keys do not show it.
  if (question.problem.matmul().allow_tf32())
    return "uses TF32, and would reach operations that must have full precision";
  if (terms.torch.FallsBack()) return "";
  if (WorkspaceBytes(candidate) > 0)
    return "needs a workspace, and this PyTorch computes nothing if the program has too little";
  if (kept.other_calls() != v1::Measurement::ALL_RIGHT)
    return "cannot run every call with its key, which this PyTorch would leave uncomputed";
  const int64_t promised =
      std::max<int64_t>(terms.alignment_bytes, TypeBytes(question.problem.matmul().a().type()));
  if (!candidate.has_alignment_bytes() || candidate.alignment_bytes() > promised)
    return "needs aligned matrices, which its key does not promise";
  return "";
}

v1::Offer MatmulOffer(const Question& question, const v1::TuningResult& result,
                      v1::PlainCall::Route route, const OfferTerms& terms, const RuleSet& rules) {
  const auto plain = std::ranges::find(result.plain_calls(), route, &v1::PlainCall::route);
  if (plain == result.plain_calls().end()) {
    v1::Offer offer = OfferOf(question, nullptr, 0);
    offer.set_left_out("PyTorch's own call was not timed; `retune` times it");
    return offer;
  }
  Estimate own = EstimateOf(*plain);
  // With more workspace than the plain call had, the heuristic may pick a faster one.
  if (const uint64_t bytes = terms.constraints.max_workspace_bytes();
      route == v1::PlainCall::CUBLASLT && bytes > kTorchWorkspaceBytes) {
    const v1::Measurement* first = Choose(result, [&](const v1::Candidate& candidate) {
                                     return WorkspaceBytes(candidate) <= bytes;
                                   }).library_default;
    if (first != nullptr && first->time_us() < own.time_us) own = EstimateOf(*first);
  }

  const v1::Measurement* pinned = PinnedIn(question, result, rules);
  if (pinned != nullptr && Objection(question, *pinned, terms, rules).empty())
    return OfferOf(question, pinned, own.time_us);
  if (result.coverage().noisy()) {
    v1::Offer offer = OfferOf(question, nullptr, own.time_us);
    offer.set_left_out("its times are noisy");
    return offer;
  }
  std::string first_objection;
  for (const v1::Measurement& kept : result.kept()) {
    if (!BeatsBeyondNoise(EstimateOf(kept), own)) continue;
    std::string objection = Objection(question, kept, terms, rules);
    if (objection.empty()) return OfferOf(question, &kept, own.time_us);
    if (first_objection.empty()) first_objection = std::move(objection);
  }
  v1::Offer offer = OfferOf(question, nullptr, own.time_us);
  offer.set_left_out(first_objection.empty() ? "nothing beats PyTorch's own call"
                                             : "the faster algorithm " + first_objection);
  return offer;
}

}  // namespace

std::vector<v1::Offer> OffersFrom(const Question& question, const v1::TuningResult& result,
                                  const OfferTerms& terms, const RuleSet& rules) {
  if (question.problem.is_convolution())
    return ConvolutionOffers(question, result, terms.constraints, rules);
  std::vector<v1::Offer> offers;
  if (!question.problem.is_matmul()) return offers;
  OfferTerms limited = terms;
  if (!terms.constraints.has_max_workspace_bytes())
    limited.constraints.set_max_workspace_bytes(kTorchWorkspaceBytes);
  for (const torch::Call& call : torch::CallsOf(question.problem.matmul(), terms.torch)) {
    offers.push_back(MatmulOffer(question, result, call.route, limited, rules));
    offers.back().set_tunableop_key(call.key);
  }
  return offers;
}

void SettleSharedKeys(std::vector<v1::Offer>& offers) {
  std::ranges::stable_sort(offers, {}, [](const v1::Offer& offer) {
    const v1::Matmul& matmul = offer.problem().matmul();
    return std::tuple(offer.tunableop_key(), matmul.accumulate(), matmul.epilogue(),
                      -matmul.alignment_bytes(), offer.problem().key());
  });
  const auto repeats = std::ranges::unique(offers, [](const v1::Offer& a, const v1::Offer& b) {
    return !a.tunableop_key().empty() && a.tunableop_key() == b.tunableop_key();
  });
  offers.erase(repeats.begin(), repeats.end());
}

}  // namespace autotune
