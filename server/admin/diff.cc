#include "server/admin/diff.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>

#include "autotune/base/status.h"
#include "autotune/problem/device.h"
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

// Returns the stored versions that came before the library's on that device, the latest first.
std::vector<std::string> EarlierVersions(Store& store, const std::string& model,
                                         const v1::Library& library) {
  const auto later = [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) > 0;
  };
  std::vector<std::string> versions;
  for (const v1::Device& device : store.Devices()) {
    const v1::Library* const had = FindLibrary(device, library.name());
    if (had != nullptr && ModelOf(device) == model && later(library.version(), had->version()))
      versions.push_back(had->version());
  }
  std::ranges::sort(versions, later);
  return versions;
}

// Returns nothing if the key has no result, or a noisy one.
absl::StatusOr<std::optional<double>> QuietTime(Store& store, const ResultKey& key,
                                                const RuleSet& rules) {
  ASSIGN_OR_RETURN(const std::optional<tables::Current> stored, store.Current(key));
  if (!stored || stored->result.coverage().noisy()) return std::nullopt;
  ASSIGN_OR_RETURN(const v1::Answer answer, DefaultAnswer(stored->result, rules));
  return answer.has_time_us() ? std::optional(answer.time_us()) : std::nullopt;
}

}  // namespace

absl::Status AddSlowdowns(Store& store, v1::CacheState cache_state, v1::ModelGain& gain) {
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  std::multimap<double, v1::ModelGain::Slowdown, std::greater<>> by_time_lost;
  for (const v1::Library& library : gain.libraries()) {
    const std::vector<std::string> versions = EarlierVersions(store, gain.device(), library);
    if (versions.empty()) continue;
    for (const v1::ModelGain::Call& call : gain.calls()) {
      ResultKey key{call.key(), gain.device(), library.name(), library.version(), cache_state};
      ASSIGN_OR_RETURN(const std::optional<double> now_us, QuietTime(store, key, *rules));
      std::optional<double> earlier_us;
      for (size_t i = 0; now_us && !earlier_us && i < versions.size(); ++i) {
        key.version = versions[i];
        ASSIGN_OR_RETURN(earlier_us, QuietTime(store, key, *rules));
      }
      if (!now_us || !earlier_us || *now_us <= kNoticeable * *earlier_us) continue;
      v1::ModelGain::Slowdown slowdown;
      slowdown.set_call(call.name().empty() ? call.summary() : call.name());
      slowdown.set_key(call.key());
      slowdown.mutable_earlier_library()->set_name(key.library);
      slowdown.mutable_earlier_library()->set_version(key.version);
      slowdown.set_earlier_time_us(*earlier_us);
      slowdown.set_time_us(*now_us);
      by_time_lost.emplace(static_cast<double>(call.count()) * (*now_us - *earlier_us),
                           std::move(slowdown));
    }
  }
  for (auto& [lost_us, slowdown] : by_time_lost) *gain.add_slowdowns() = std::move(slowdown);
  return absl::OkStatus();
}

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
