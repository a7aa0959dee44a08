#include "server/serving/offers.h"

#include "autotune/answer/offers.h"
#include "autotune/base/status.h"
#include "server/calls.h"
#include "server/serving/build_replies.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

constexpr int kMostResults = 10'000;

absl::StatusOr<OfferTerms> OfferTermsOf(const v1::ListOffersRequest& request) {
  const auto& libraries = request.target().libraries();
  if (libraries.size() != 1 || (libraries[0].name() != kCudnn && libraries[0].name() != kCublasLt))
    return Invalid("name one library: cudnn or cublaslt");
  OfferTerms terms{request.constraints()};
  if (libraries[0].name() == kCudnn) return terms;
  ASSIGN_OR_RETURN(terms.torch, torch::Version::Parse(request.torch().version()));
  terms.alignment_bytes = request.torch().alignment_bytes();
  terms.guarded = request.torch().guarded();
  return terms;
}

absl::StatusOr<v1::OfferList> OffersIn(Store& store, const Scope& scope, const OfferTerms& terms) {
  RETURN_IF_ERROR(store.Trustworthy());
  v1::ListAnswersRequest page;
  page.mutable_filter()->set_device(scope.key.model);
  *page.mutable_filter()->mutable_library() = scope.device.libraries(0);
  page.set_order(v1::ListAnswersRequest::BY_USES);
  page.set_limit(kMostResults + 1);
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  v1::OfferList list;
  std::vector<v1::Offer> offers;
  int results = 0;
  const auto take = [&](const Listed& listed) {
    list.set_truncated(++results > kMostResults);
    // A newer daemon of the cluster may have stored a form that this one cannot read.
    const absl::StatusOr<Question> question = QuestionOf(listed.result);
    if (list.truncated() || !question.ok() || question->scope.key.model != scope.key.model ||
        question->scope.key.cache_state != scope.key.cache_state) {
      return absl::OkStatus();
    }
    std::ranges::move(OffersFrom(*question, listed.result, terms, *rules),
                      std::back_inserter(offers));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      Snapshot::Take(store, [&](Snapshot& snapshot) { return snapshot.ForEach(page, take); }));
  SettleSharedKeys(offers);
  for (v1::Offer& offer : offers) *list.add_offers() = std::move(offer);
  *list.mutable_device() = scope.device;
  return list;
}

}  // namespace

absl::StatusOr<v1::OfferList> ListOffers(Store& store, Ledger& ledger, const Fleet& fleet,
                                         const v1::ListOffersRequest& request) {
  RETURN_IF_ERROR(CheckLimits(1, request.build_id(), {}));
  ASSIGN_OR_RETURN(const OfferTerms terms, OfferTermsOf(request));
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(request.target(), fleet.Entries()));
  const v1::Library& library = request.target().libraries(0);
  const absl::StatusOr<Scope> scope = catalog.ScopeOf(library.name());
  if (!absl::IsNotFound(scope.status())) RETURN_IF_ERROR(scope.status());

  // The whole list is one reply. A device that is unknown now may be known to a later rank.
  ResultKey key = scope.ok() ? scope->key
                             : ResultKey{"", request.target().device(), library.name(),
                                         library.version(), request.target().cache_state()};
  key.problem = absl::StrCat("offers torch=", request.torch().version(),
                             " alignment=", terms.alignment_bytes, " guarded=", terms.guarded);
  const BuildReplies replies(store, ledger, request.build_id(), request.constraints(), false);
  v1::Answer reply;
  ASSIGN_OR_RETURN(const bool frozen, replies.Recall(key, reply));
  if (!frozen) {
    if (scope.ok()) {
      ASSIGN_OR_RETURN(*reply.mutable_offers(), OffersIn(store, *scope, terms));
    }
    RETURN_IF_ERROR(replies.Freeze({{key, &reply}}));
  }
  const absl::Status can_tune = scope.ok() ? fleet.CanQueue(scope->key) : scope.status();
  reply.mutable_offers()->set_cannot_tune(std::string(can_tune.message()));
  return std::move(*reply.mutable_offers());
}

}  // namespace autotune
