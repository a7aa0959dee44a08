#include "server/serving/offers.h"

#include "autotune/answer/offers.h"
#include "autotune/base/status.h"
#include "server/calls.h"
#include "server/serving/build_replies.h"
#include "storage/sqlite/neighbours.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

constexpr int kMostResults = 10'000;

absl::StatusOr<v1::OfferList> OffersIn(Store& store, const Scope& scope,
                                       const OfferFormat& format) {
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
    const absl::StatusOr<ScopedProblem> scoped = ScopedProblemOf(listed.result);
    if (list.truncated() || !scoped.ok() || scoped->scope.key.model != scope.key.model ||
        scoped->scope.key.cache_state != scope.key.cache_state) {
      return absl::OkStatus();
    }
    std::ranges::move(format.offers_of(*scoped, listed.result, *rules), std::back_inserter(offers));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      Snapshot::Take(store, [&](Snapshot& snapshot) { return snapshot.ForEach(page, take); }));
  format.settle(offers);
  for (v1::Offer& offer : offers) *list.add_offers() = std::move(offer);
  *list.mutable_device() = scope.device;
  return list;
}

absl::StatusOr<v1::OfferList> OffersForCall(Store& store, const Problem& problem, Scope scope,
                                            const v1::LookupOffersRequest& request) {
  RETURN_IF_ERROR(store.Trustworthy());
  scope.key.problem = problem.key();
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  std::vector<v1::TuningResult> results;
  ASSIGN_OR_RETURN(std::optional<tables::Current> stored, store.Current(scope.key));
  if (stored) {
    results.push_back(std::move(stored->result));
  } else {
    ASSIGN_OR_RETURN(results, TwinsOf(store, problem, scope.key));
  }
  v1::OfferList list;
  if (results.empty()) return list;
  const v1::TuningResult& result = results.front();
  ASSIGN_OR_RETURN(const ScopedProblem scoped, ScopedProblemOf(result));
  for (v1::Offer& offer : OffersFor(scoped, result, request.call(), request.constraints(), *rules))
    *list.add_offers() = std::move(offer);
  list.set_short_race(result.coverage().short_race());
  return list;
}

// Replies with what `make` gives for the request's one library, or with the build's first reply to
// `subject`.
template <typename Request>
absl::StatusOr<v1::OfferList> Reply(
    Store& store, Committer& committer, const Fleet& fleet, const Request& request,
    const std::string& subject,
    const std::function<absl::StatusOr<v1::OfferList>(const Scope&)>& make) {
  RETURN_IF_ERROR(CheckLimits(1, request.build_id(), {}));
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(request.target(), fleet.Entries()));
  const v1::Library& library = request.target().libraries(0);
  const absl::StatusOr<Scope> scope = catalog.ScopeOf(library.name());
  if (!absl::IsNotFound(scope.status())) RETURN_IF_ERROR(scope.status());

  // A device that is unknown now may be known to a later rank.
  ResultKey key = scope.ok() ? scope->key
                             : ResultKey{"", request.target().device(), library.name(),
                                         library.version(), request.target().cache_state()};
  key.problem = subject;
  const BuildReplies replies(store, committer, request.build_id(), request.constraints(), false);
  v1::Answer reply;
  ASSIGN_OR_RETURN(const bool frozen, replies.Recall(key, reply));
  if (!frozen) {
    if (scope.ok()) {
      ASSIGN_OR_RETURN(*reply.mutable_offers(), make(*scope));
    }
    RETURN_IF_ERROR(replies.Freeze({{key, &reply}}));
  }
  const absl::Status can_tune = scope.ok() ? fleet.CanQueue(scope->key) : scope.status();
  reply.mutable_offers()->set_cannot_tune(std::string(can_tune.message()));
  return std::move(*reply.mutable_offers());
}

}  // namespace

absl::StatusOr<v1::OfferList> ListAllOffers(Store& store, Committer& committer, const Fleet& fleet,
                                            const v1::ListOffersRequest& request,
                                            const OfferFormat& format) {
  return Reply(store, committer, fleet, request, format.subject,
               [&](const Scope& scope) { return OffersIn(store, scope, format); });
}

absl::StatusOr<v1::OfferList> LookupOffers(Store& store, Committer& committer, const Fleet& fleet,
                                           Monitor& monitor,
                                           const v1::LookupOffersRequest& request) {
  const v1::ProgramCall& call = request.call();
  ASSIGN_OR_RETURN(const Problem problem, Problem::Create(call.problem()));
  const auto& libraries = request.target().libraries();
  const char* const library = problem.is_matmul() ? kCublasLt : kCudnn;
  if (libraries.size() != 1 || libraries[0].name() != library || libraries[0].version().empty())
    return Invalid("name one library, ", library, ", with its version");
  // Builds' replies are stored under this text.
  const std::string subject =
      absl::StrCat("offers for ", problem.key(), " route=", call.route(),
                   " workspace=", call.workspace_bytes(), " reductions=", call.reduction_mask(),
                   " deterministic=", call.deterministic(), " times=", call.times_suggestions());
  ASSIGN_OR_RETURN(v1::OfferList list,
                   Reply(store, committer, fleet, request, subject, [&](const Scope& scope) {
                     return OffersForCall(store, problem, scope, request);
                   }));
  if (list.offers().empty() && !list.cannot_tune().empty())
    monitor.CountMissingLibrary(request.target().device(), libraries[0]);
  return list;
}

}  // namespace autotune
