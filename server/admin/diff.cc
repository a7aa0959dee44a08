#include "server/admin/diff.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "autotune/base/status.h"
#include "server/admin/inspect.h"

namespace autotune {
namespace {

// Finds the key on the `to` side.
class KeyMatcher {
 public:
  static absl::StatusOr<KeyMatcher> For(Store& store, const v1::DiffRequest& request,
                                        v1::Filter& from) {
    if (request.from().empty() || request.to().empty() ||
        IsVersion(request.from()) != IsVersion(request.to())) {
      return Invalid("give two library versions, such as 9.19.0, or two devices");
    }
    KeyMatcher self;
    std::vector<CatalogEntry> entries;
    for (v1::Device& device : store.Devices()) entries.push_back({std::move(device)});
    for (const std::string& side : {request.from(), request.to()}) {
      if (IsVersion(side) && std::ranges::none_of(entries, [&](const auto& e) {
            return e.device.libraries(0).version() == side;
          })) {
        return absl::NotFoundError("no answer is stored for the library version " + side);
      }
      if (IsVersion(side)) continue;
      v1::Target target;
      target.set_device(side);
      ASSIGN_OR_RETURN(self.device_, Catalog::For(target, entries));
      ASSIGN_OR_RETURN(self.model_, self.device_->Model());
      if (from.device().empty()) from.set_device(self.model_);
    }
    if (self.device_) return self;
    from.mutable_library()->set_version(request.from());
    self.version_ = request.to();
    return self;
  }

  // Returns the `to` side's result. On another device it tries the same version, then its only one.
  absl::StatusOr<std::optional<tables::Current>> Of(Store& store, const Problem& problem,
                                                    ResultKey key) const {
    (device_ ? key.model : key.version) = device_ ? model_ : version_;
    ASSIGN_OR_RETURN(std::optional<tables::Current> same, store.Current(key));
    if (same || !device_) return same;
    absl::StatusOr<Scope> scope = device_->ScopeOf(problem);
    if (!scope.ok()) return std::nullopt;
    scope->key.cache_state = key.cache_state;
    return store.Current(scope->key);
  }

 private:
  std::optional<Catalog> device_;
  std::string model_;
  std::string version_;
};

}  // namespace

absl::StatusOr<v1::DiffResponse> Diff(Store& store, const v1::DiffRequest& request) {
  ASSIGN_OR_RETURN(const int limit, LimitOr(request.limit(), 10, 5000));
  v1::ListAnswersRequest all;
  *all.mutable_filter() = request.filter();
  if (!IsVersion(request.from())) all.mutable_filter()->clear_device();
  ASSIGN_OR_RETURN(const KeyMatcher counterparts,
                   KeyMatcher::For(store, request, *all.mutable_filter()));
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  v1::DiffResponse response;
  // Both maps are ordered by the size of the change.
  std::multimap<double, v1::DiffResponse::Change> gains;
  std::multimap<double, v1::DiffResponse::Change> losses;
  double log_sum = 0;

  const auto compare = [&](const Listed& from) -> absl::Status {
    ASSIGN_OR_RETURN(const ScopedProblem scoped, ScopedProblemOf(from.result));
    ASSIGN_OR_RETURN(const auto to, counterparts.Of(store, scoped.problem, scoped.scope.key));
    v1::DiffResponse::Change change;
    *change.mutable_from() = AnswerFrom(scoped, from.result, {}, *rules, v1::SOURCE_STORED);
    if (to) {
      ASSIGN_OR_RETURN(*change.mutable_to(), DefaultAnswer(to->result, *rules));
    }
    if (!change.from().has_time_us() || !change.to().has_time_us()) {
      response.set_only_from(response.only_from() + (change.from().has_time_us() ? 1 : 0));
      return absl::OkStatus();
    }
    const double speedup = change.from().time_us() / change.to().time_us();
    change.set_speedup(speedup);
    *change.mutable_problem() = from.result.problem();
    log_sum += std::log(speedup);
    response.set_shared(response.shared() + 1);
    const double size = std::max(speedup, 1 / speedup);
    if (size <= kNoticeable) return absl::OkStatus();
    speedup > 1 ? response.set_faster(response.faster() + 1)
                : response.set_slower(response.slower() + 1);
    auto& largest = speedup > 1 ? gains : losses;
    largest.emplace(size, std::move(change));
    if (std::ssize(largest) > limit) largest.erase(largest.begin());
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(
      Snapshot::Take(store, [&](Snapshot& snapshot) { return snapshot.ForEach(all, compare); }));

  if (response.shared() > 0)
    response.set_geometric_mean_speedup(std::exp(log_sum / static_cast<double>(response.shared())));
  for (auto gain = gains.rbegin(); gain != gains.rend(); ++gain)
    *response.add_changes() = gain->second;
  for (const auto& [size, loss] : losses) *response.add_changes() = loss;
  return response;
}

}  // namespace autotune
