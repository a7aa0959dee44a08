#include "client/run/outcome.h"

#include <algorithm>
#include <numeric>

#include "absl/strings/str_format.h"
#include "autotune/base/text.h"
#include "autotune/records/records.h"

namespace autotune::run {
namespace {

// Counts the launches of one call that ran in one way.
struct Launches {
  const SeenCall* call;
  // The reading is null for a call that no problem describes.
  const SeenCall::Reading* reading;
  // The offer is null if the library's own pick ran.
  const v1::Offer* ran;
  int64_t count;

  double Flops() const {
    return reading != nullptr ? reading->problem.Flops() * static_cast<double>(count) : 0;
  }
  // Returns the offer that ran, or else the first one, or null if the call is not tuned.
  const v1::Offer* Offer() const {
    if (ran != nullptr) return ran;
    const bool tuned = call->left_alone.empty() && !reading->list.offers().empty();
    return tuned ? &reading->list.offers(0) : nullptr;
  }
};

std::vector<Launches> LaunchesOf(const preload::CallCounters& counters, const SeenCalls& calls) {
  const bool tf32 = AllowsTf32(counters, calls).value_or(false);
  std::vector<Launches> all;
  for (size_t row = 0; row < calls.size(); ++row) {
    const SeenCall& call = *calls[row];
    const preload::CallCounters::Row& counts = counters.rows.at(row);
    for (size_t i = 0; i < call.offers.size(); ++i) {
      const SeenCall::Reading& reading = call.readings[call.offers[i].first];
      all.push_back(
          {&call, &reading, &reading.list.offers(call.offers[i].second), counts.by_offer.at(i)});
    }
    const SeenCall::Reading* own = call.readings.empty() ? nullptr
                                   : tf32                ? &call.readings.front()
                                                         : &call.readings.back();
    all.push_back({&call, own, nullptr, counts.by_library});
  }
  std::erase_if(all, [](const Launches& launches) { return launches.count <= 0; });
  std::ranges::stable_sort(all, std::greater(), &Launches::Flops);
  return all;
}

class OutcomeBuilder {
 public:
  void Add(const Launches& launches) {
    v1::Served::Call served = Count(launches);
    if (launches.reading == nullptr) {
      uncovered_[launches.call->left_alone] += launches.count;
      return;
    }
    if (launches.call->left_alone.empty()) NoteAsked(launches);
    AddToModel(launches, std::move(served));
  }

  Outcome Finish(int64_t without_row) && {
    if (without_row > 0) {
      constexpr const char* kReason = "`run` could not note the call";
      outcome_.left_alone[kReason] = uncovered_[kReason] = without_row;
    }
    for (const auto& [reason, count] : uncovered_)
      outcome_.model.add_not_covered(
          absl::StrCat(Counted(count, "call"), " left alone since ", reason));
    outcome_.model.add_not_covered(
        "whatever ran outside cuDNN's convolutions and cuBLAS's matmuls");
    return std::move(outcome_);
  }

 private:
  // Adds the launches to the totals, and returns how a report should show them.
  v1::Served::Call Count(const Launches& launches) {
    v1::Served::Call served;
    served.set_count(launches.count);
    const auto leave = [&](const std::string& reason) {
      outcome_.left_alone[reason] += launches.count;
      served.set_note("left alone since " + reason);
      return served;
    };
    if (!launches.call->left_alone.empty()) return leave(launches.call->left_alone);
    const v1::Offer* offer = launches.Offer();
    if (offer == nullptr) {
      outcome_.not_tuned += launches.count;
      served.set_note("not tuned");
      return served;
    }
    if (!offer->default_is_best() && launches.ran == nullptr) {
      return leave(offer->has_algorithm() ? "the library or the program refused the answer"
                                          : offer->left_out());
    }
    (offer->default_is_best() ? outcome_.default_best : outcome_.answered) += launches.count;
    served.set_note(offer->has_algorithm() ? offer->description() : offer->left_out());
    served.set_default_time_us(offer->default_time_us());
    served.set_time_us(offer->time_us());
    outcome_.default_time_us += static_cast<double>(launches.count) * offer->default_time_us();
    outcome_.time_us += static_cast<double>(launches.count) * offer->time_us();
    return served;
  }

  void NoteAsked(const Launches& launches) {
    const SeenCall::Reading& reading = *launches.reading;
    const v1::Offer* offer = launches.Offer();
    const v1::Problem& problem = offer != nullptr ? offer->problem() : reading.problem.proto();
    const auto [place, fresh] = asked_.try_emplace(
        launches.call->target.SerializeAsString() + problem.key(), outcome_.asked.size());
    if (fresh) {
      outcome_.asked.push_back({launches.call->target, problem,
                                offer == nullptr ? Asked::kMissed
                                : reading.tuned_now || reading.list.short_race()
                                    ? Asked::kBrieflyTuned
                                    : Asked::kTuned});
    }
    v1::Problem& counted = outcome_.asked[place->second].problem;
    counted.set_count(counted.count() + launches.count);
  }

  void AddToModel(const Launches& launches, v1::Served::Call served) {
    v1::Model& model = outcome_.model;
    const Problem& problem = launches.reading->problem;
    if (served_calls_ == kMaxCallsPerModel) {
      uncovered_["the report is full"] += launches.count;
      return;
    }
    const auto [index, fresh] = indices_.try_emplace(problem.key(), model.calls_size());
    if (fresh) *model.add_calls() = problem.proto();
    v1::Problem& call = *model.mutable_calls(index->second);
    call.set_count(call.count() + launches.count);
    if (const v1::Offer* offer = launches.Offer()) call.set_name(offer->problem().name());
    const v1::Target& target = launches.call->target;
    if (target.device().empty()) return;
    v1::Served*& scope = scopes_[target.SerializeAsString()];
    if (scope == nullptr) {
      scope = model.add_served();
      scope->set_device(target.device());
      *scope->mutable_library() = target.libraries(0);
    }
    served.set_index(index->second);
    // A program may make one call from several places, or with several workspaces.
    const int64_t count = served.count();
    served.clear_count();
    v1::Served::Call*& same = served_[{scope, served.SerializeAsString()}];
    if (same == nullptr) {
      *(same = scope->add_calls()) = std::move(served);
      ++served_calls_;
    }
    same->set_count(same->count() + count);
  }

  Outcome outcome_;
  // This counts the calls that the model leaves out, by the reason.
  std::map<std::string, int64_t> uncovered_;
  // These maps find an existing entry of `outcome_` by its key.
  std::map<std::string, size_t> asked_;
  std::map<std::string, int> indices_;
  std::map<std::string, v1::Served*> scopes_;
  std::map<std::pair<v1::Served*, std::string>, v1::Served::Call*> served_;
  int served_calls_ = 0;
};

}  // namespace

int64_t Outcome::Seen() const {
  return std::accumulate(left_alone.begin(), left_alone.end(), answered + default_best + not_tuned,
                         [](int64_t sum, const auto& each) { return sum + each.second; });
}

Outcome OutcomeOf(const preload::CallCounters& counters, const SeenCalls& calls) {
  OutcomeBuilder builder;
  for (const Launches& launches : LaunchesOf(counters, calls)) builder.Add(launches);
  const preload::CallCounters::Row& last = counters.rows.back();
  return std::move(builder).Finish(
      std::accumulate(last.by_offer.begin(), last.by_offer.end(), last.by_library.load()));
}

std::string SummaryOf(const Outcome& outcome) {
  std::string summary =
      absl::StrCat(Counted(outcome.Seen(), "call"), " seen, ", outcome.answered, " answered");
  if (outcome.default_best > 0)
    absl::StrAppend(&summary, ", ", outcome.default_best, " where the default was best");
  if (outcome.not_tuned > 0) absl::StrAppend(&summary, ", ", outcome.not_tuned, " not tuned yet");
  for (const auto& [reason, count] : outcome.left_alone)
    absl::StrAppend(&summary, ", ", count, " left alone since ", reason);
  if (outcome.answered > 0 && outcome.time_us > 0) {
    absl::StrAppendFormat(&summary,
                          "; expected gain %.2fx in the tuned kernels (%s in place of %s)",
                          outcome.default_time_us / outcome.time_us, FormatTime(outcome.time_us),
                          FormatTime(outcome.default_time_us));
  }
  return summary;
}

}  // namespace autotune::run
