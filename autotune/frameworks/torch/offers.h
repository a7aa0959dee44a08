// Decides which stored algorithms may go into a results file for PyTorch's TunableOp.
// docs/pytorch.md has the rules. All functions are thread-safe.
#ifndef AUTOTUNE_FRAMEWORKS_TORCH_OFFERS_H_
#define AUTOTUNE_FRAMEWORKS_TORCH_OFFERS_H_

#include <vector>

#include "autotune/answer/answers.h"
#include "autotune/frameworks/torch/tunableop.h"
#include "autotune/v1/offer.pb.h"

namespace autotune::torch {

struct TunableOpTerms {
  // v1::ListOffersRequest explains the constraints.
  v1::Constraints constraints;
  // v1::TorchTerms explains these two.
  Version torch = kNewestKnown;
  int64_t alignment_bytes = 0;
};

// Returns the terms of a request for cuBLASLt, or INVALID_ARGUMENT for a PyTorch that is too old.
absl::StatusOr<TunableOpTerms> TermsOf(const v1::ListOffersRequest& request);

// Returns one offer for each of a matmul's TunableOp keys.
std::vector<v1::Offer> TunableOpOffers(const ScopedProblem& scoped, const v1::TuningResult& result,
                                       TunableOpTerms terms, const RuleSet& rules);

// Sorts the offers, and leaves one for each TunableOp key. That is the one of the commonest call
// with the key, even if it has no algorithm: another's could make that call slower.
void SettleSharedKeys(std::vector<v1::Offer>& offers);

}  // namespace autotune::torch

#endif  // AUTOTUNE_FRAMEWORKS_TORCH_OFFERS_H_
