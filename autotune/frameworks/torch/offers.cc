#include "autotune/frameworks/torch/offers.h"

#include <algorithm>
#include <tuple>

#include "autotune/answer/offers.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/data_type.h"

namespace autotune::torch {
namespace {

// Returns why PyTorch must not have a candidate that is fast enough, or "" if it may.
std::string ObjectionTo(const ScopedProblem& scoped, const v1::Measurement& kept,
                        const TunableOpTerms& terms, const RuleSet& rules) {
  const v1::Candidate& candidate = kept.candidate();
  if (WorkspaceBytes(candidate) > terms.constraints.max_workspace_bytes())
    return absl::StrCat("needs ", FormatBytes(WorkspaceBytes(candidate)), " of workspace");
  if (std::string why = Exclusion(scoped, terms.constraints, rules, candidate); !why.empty())
    return "is " + why;
  if (HasUndocumentedLtKnob(candidate.algorithm())) return "has a setting that TunableOp lacks";
  if (kept.other_calls() == v1::Measurement::NOT_CHECKED)
    return "is not checked on the other calls with its key";
  if (kept.other_calls() == v1::Measurement::SOME_WRONG)
    return "is wrong for another call with its key";
  // PyTorch turns TF32 off for some of its own operations, and their keys do not show it.
  if (scoped.problem.matmul().allow_tf32())
    return "uses TF32, and would reach operations that must have full precision";
  if (terms.torch.FallsBack()) return "";
  if (WorkspaceBytes(candidate) > 0)
    return "needs a workspace, and this PyTorch computes nothing if the program has too little";
  if (kept.other_calls() != v1::Measurement::ALL_RIGHT)
    return "cannot run every call with its key, which this PyTorch would leave uncomputed";
  const int64_t promised =
      std::max<int64_t>(terms.alignment_bytes, TypeBytes(scoped.problem.matmul().a().type()));
  if (!candidate.has_alignment_bytes() || candidate.alignment_bytes() > promised)
    return "needs aligned matrices, which its key does not promise";
  return "";
}

}  // namespace

absl::StatusOr<TunableOpTerms> TermsOf(const v1::ListOffersRequest& request) {
  ASSIGN_OR_RETURN(const Version version, Version::Parse(request.torch().version()));
  return TunableOpTerms{request.constraints(), version, request.torch().alignment_bytes()};
}

std::vector<v1::Offer> TunableOpOffers(const ScopedProblem& scoped, const v1::TuningResult& result,
                                       TunableOpTerms terms, const RuleSet& rules) {
  if (!terms.constraints.has_max_workspace_bytes())
    terms.constraints.set_max_workspace_bytes(kUsualLtWorkspaceBytes);
  const auto objection = [&](const v1::Measurement& kept) {
    return ObjectionTo(scoped, kept, terms, rules);
  };
  // PyTorch may have more workspace than an entry is allowed.
  const uint64_t own_bytes =
      std::max(terms.constraints.max_workspace_bytes(), kUsualLtWorkspaceBytes);
  std::vector<v1::Offer> offers;
  for (const Call& call : CallsOf(scoped.problem.matmul(), terms.torch)) {
    const auto own = OwnEstimate(result, call.route, own_bytes, kAnyReduction);
    offers.push_back(MatmulOffer(scoped, result, own, 0, rules, objection));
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

}  // namespace autotune::torch
