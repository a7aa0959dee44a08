#include "client/run/outcome.h"

#include <algorithm>
#include <map>
#include <set>

#include "absl/strings/str_format.h"
#include "autotune/answer/records.h"
#include "autotune/base/text.h"
#include "autotune/torch/tunableop.h"
#include "client/run/translate.h"

namespace autotune::run {
namespace {

class Reckoner {
 public:
  explicit Reckoner(const std::vector<Scope>& scopes) : scopes_(scopes), offers_(scopes.size()) {
    for (size_t scope = 0; scope < scopes.size(); ++scope) {
      for (const v1::Offer& offer : scopes[scope].list.offers()) {
        offers_[scope].emplace(
            offer.tunableop_key().empty() ? offer.problem().key() : offer.tunableop_key(), &offer);
      }
    }
  }

  void Add(const preload::SeenConv& seen, int64_t count, bool program_allows_tf32) {
    if (!Knows(seen.scope)) return AddOther(count);
    const auto& list = scopes_[seen.scope].list.offers();
    const v1::Offer* ran =
        seen.offer >= 0 && seen.offer < list.size() ? &list[static_cast<int>(seen.offer)] : nullptr;
    const std::optional<Problem> problem =
        ProblemOf(seen.call,
                  ran != nullptr ? ran->problem().convolution().allow_tf32() : program_allows_tf32);
    if (!problem) return AddOther(count);
    AddCall(seen.scope, *problem, ran != nullptr ? ran : Find(seen.scope, problem->key()),
            ran != nullptr, count);
  }

  void Add(const preload::SeenMatmul& seen, int64_t count) {
    const std::optional<Problem> problem = ProblemOf(seen);
    if (!problem || !Knows(seen.scope)) return AddOther(count);
    const auto version = torch::Version::Parse(scopes_[seen.scope].request.torch().version());
    const std::vector<torch::Call> calls =
        torch::CallsOf(problem->matmul(), version.value_or(torch::kNewestKnown));
    if (calls.empty()) return AddOther(count);
    const v1::Offer* offer = nullptr;
    for (const torch::Call& call : calls) {
      if (offer == nullptr || !offer->has_algorithm()) offer = Find(seen.scope, call.key, offer);
    }
    AddCall(seen.scope, *problem, offer, seen.answered != 0, count);
  }

  void AddOther(int64_t count) {
    outcome_.seen += count;
    others_ += count;
  }

  Outcome Finish() && {
    std::multimap<double, const Made*, std::greater<>> by_flops;
    for (const auto& [key, made] : calls_)
      by_flops.emplace(made.flops * static_cast<double>(made.problem.count()), &made);
    outcome_.misses.resize(scopes_.size());
    outcome_.used.resize(scopes_.size());
    for (const auto& [scope, offer] : used_) outcome_.used[scope].push_back(offer->problem());
    for (const auto& [flops, made] : by_flops) {
      if (outcome_.model.calls_size() == kMaxCallsPerModel) {
        others_ += made->problem.count();
        continue;
      }
      *outcome_.model.add_calls() = made->problem;
      for (const int64_t scope : made->missed_in) outcome_.misses[scope].push_back(made->problem);
    }
    if (others_ > 0)
      outcome_.model.add_not_covered(absl::StrCat("calls in forms that take no answer: ", others_));
    outcome_.model.add_not_covered(
        "whatever ran outside cuDNN's convolutions and PyTorch's cuBLAS calls");
    return std::move(outcome_);
  }

 private:
  struct Made {
    v1::Problem problem;
    double flops = 0;
    std::set<int64_t> missed_in;
  };

  // Any process of the run can write to the tally.
  bool Knows(int64_t scope) const { return scope >= 0 && scope < std::ssize(scopes_); }

  const v1::Offer* Find(int64_t scope, const std::string& key,
                        const v1::Offer* otherwise = nullptr) const {
    const auto found = offers_[scope].find(key);
    return found == offers_[scope].end() ? otherwise : found->second;
  }

  void AddCall(int64_t scope, const Problem& problem, const v1::Offer* offer, bool answered,
               int64_t count) {
    outcome_.seen += count;
    if (answered) outcome_.answered += count;
    Made& made =
        calls_.try_emplace(problem.key(), Made{problem.proto(), problem.Flops()}).first->second;
    made.problem.set_count(made.problem.count() + count);
    if (offer == nullptr) {
      made.missed_in.insert(scope);
      return;
    }
    used_.emplace(scope, offer);
    made.problem.set_name(offer->problem().name());
    const auto times = static_cast<double>(count);
    outcome_.default_time_us += times * offer->default_time_us();
    outcome_.time_us += times * (answered ? offer->time_us() : offer->default_time_us());
  }

  const std::vector<Scope>& scopes_;
  // For each scope, the preferred one of each key.
  std::vector<std::map<std::string, const v1::Offer*>> offers_;
  std::map<std::string, Made> calls_;
  std::set<std::pair<int64_t, const v1::Offer*>> used_;
  int64_t others_ = 0;
  Outcome outcome_;
};

}  // namespace

Outcome OutcomeOf(const preload::Tally& tally, const std::vector<Scope>& scopes) {
  Reckoner reckoner(scopes);
  const auto convolutions = tally.All<preload::SeenConv>();
  // A program that forbids TF32 never runs f32 on tensor cores. One that allows it nearly always
  // does, in some layer.
  const bool tf32 = std::ranges::any_of(
      convolutions, [](const auto& each) { return each.first.on_tensor_cores != 0; });
  for (const auto& [seen, count] : convolutions) reckoner.Add(seen, count, tf32);
  for (const auto& [seen, count] : tally.All<preload::SeenMatmul>()) reckoner.Add(seen, count);
  reckoner.AddOther(tally.without_room());
  return std::move(reckoner).Finish();
}

std::string SummaryOf(const Outcome& outcome) {
  std::string summary = absl::StrCat(outcome.seen, outcome.seen == 1 ? " call" : " calls",
                                     " seen, ", outcome.answered, " answered");
  if (outcome.answered > 0 && outcome.time_us > 0) {
    absl::StrAppendFormat(&summary,
                          "; expected gain %.2fx in the tuned kernels (%s in place of %s)",
                          outcome.default_time_us / outcome.time_us, FormatTime(outcome.time_us),
                          FormatTime(outcome.default_time_us));
  }
  return summary;
}

}  // namespace autotune::run
