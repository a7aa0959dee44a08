#include "server/rpc/torch_calls.h"

#include "autotune/answer/offers.h"
#include "autotune/base/status.h"
#include "autotune/frameworks/torch/offers.h"

namespace autotune {

absl::StatusOr<v1::OfferList> ListOffers(Store& store, Committer& committer, const Fleet& fleet,
                                         const v1::ListOffersRequest& request) {
  const auto& libraries = request.target().libraries();
  if (libraries.size() != 1 || (libraries[0].name() != kCudnn && libraries[0].name() != kCublasLt))
    return Invalid("name one library: cudnn or cublaslt");
  torch::TunableOpTerms terms;
  if (libraries[0].name() == kCublasLt) {
    ASSIGN_OR_RETURN(terms, torch::TermsOf(request));
  }
  const auto offers_of = [&](const ScopedProblem& scoped, const v1::TuningResult& result,
                             const RuleSet& rules) {
    return scoped.problem.is_matmul() ? torch::TunableOpOffers(scoped, result, terms, rules)
                                      : OffersFor(scoped, result, {}, request.constraints(), rules);
  };
  // Earlier releases stored builds' replies under this same text.
  const std::string subject = absl::StrCat("offers torch=", request.torch().version(),
                                           " alignment=", terms.alignment_bytes, " guarded=0");
  return ListAllOffers(store, committer, fleet, request,
                       {subject, offers_of, torch::SettleSharedKeys});
}

}  // namespace autotune
