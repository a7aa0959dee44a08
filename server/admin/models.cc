#include "server/admin/models.h"

#include <algorithm>
#include <deque>
#include <map>

#include "absl/time/clock.h"
#include "autotune/answer/offers.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/records/records.h"
#include "server/admin/diff.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

// The library versions of one device that serve a model together.
struct Stack {
  std::string model;
  std::vector<v1::Device> libraries;
};

bool Covers(const v1::Target& target, const std::string& model, const v1::Library& library) {
  return (target.device().empty() || NamesModel(target.device(), model)) &&
         std::ranges::none_of(target.libraries(), [&](const v1::Library& named) {
           return named.name() == library.name() && !named.version().empty() &&
                  named.version() != library.version();
         });
}

// Where a device has answers for two versions of a library, each makes a stack of its own.
std::vector<Stack> StacksOf(std::vector<v1::Device> stored, const v1::Target& target) {
  std::map<std::string, std::map<std::string, std::vector<v1::Device>>> versions;
  for (v1::Device& device : stored) {
    const v1::Library library = device.libraries(0);
    const std::string model = ModelOf(device);
    if (Covers(target, model, library))
      versions[model][library.name()].push_back(std::move(device));
  }
  std::vector<Stack> all;
  for (const auto& [model, libraries] : versions) {
    std::vector<Stack> stacks = {{model}};
    for (const auto& [name, devices] : libraries) {
      for (const Stack& stack : std::exchange(stacks, {})) {
        for (const v1::Device& device : devices)
          stacks.emplace_back(stack).libraries.push_back(device);
      }
    }
    std::ranges::move(stacks, std::back_inserter(all));
  }
  return all;
}

// Sets the times that a program gets under `autotunectl run`, or else those that a compiler gets.
void SetTimes(const ScopedProblem& scoped, const v1::TuningResult& result,
              const v1::Constraints& constraints, const RuleSet& rules, v1::ModelGain::Call& call) {
  std::vector<v1::Offer> offers;
  if (IsGpu(scoped.scope.device))
    offers = OffersFor(scoped, result, UsualCall(scoped.problem), constraints, rules);
  if (offers.empty()) {
    const v1::Answer answer = AnswerFrom(scoped, result, constraints, rules, v1::SOURCE_STORED);
    v1::Offer& offer = offers.emplace_back();
    offer.set_time_us(answer.time_us());
    offer.set_default_time_us(answer.default_time_us());
    offer.set_description(answer.description());
    offer.set_left_out(answer.error());
  }
  const v1::Offer& offer = offers[0];
  call.set_note(offer.left_out().empty() ? offer.description() : offer.left_out());
  if (offer.default_time_us() == 0) return;
  call.set_default_time_us(offer.default_time_us());
  call.set_time_us(offer.time_us());
}

// Adds up the calls of one model on one device.
class GainBuilder {
 public:
  GainBuilder(const v1::Model& model, const std::string& device) {
    gain_.set_model(model.name());
    gain_.set_device(device);
    *gain_.mutable_not_covered() = model.not_covered();
  }

  void Use(const v1::Library& library) {
    libraries_[{library.name(), library.version()}] = library;
  }

  void Add(const v1::SharedTunings& shared) { *gain_.add_shared() = shared; }

  // `call` has its count, its times and its note.
  void Add(const Problem& problem, v1::ModelGain::Call call) {
    call.set_name(problem.name());
    call.set_key(problem.key());
    call.set_summary(problem.Summary());
    const auto count = static_cast<double>(call.count());
    flops_ += count * problem.Flops();
    if (call.has_time_us()) tuned_flops_ += count * problem.Flops();
    gain_.set_default_time_us(gain_.default_time_us() + count * call.default_time_us());
    gain_.set_time_us(gain_.time_us() + count * call.time_us());
    const double each =
        call.has_time_us() ? call.default_time_us() - call.time_us() : problem.Flops();
    calls_.emplace(std::pair(call.has_time_us(), count * each), call);
  }

  v1::ModelGain Finish() && {
    for (auto& [order, call] : calls_) *gain_.add_calls() = std::move(call);
    for (const auto& [name, library] : libraries_) *gain_.add_libraries() = library;
    gain_.set_tuned_flops_share(flops_ > 0 ? tuned_flops_ / flops_ : 0);
    if (gain_.time_us() > 0) gain_.set_speedup(gain_.default_time_us() / gain_.time_us());
    return std::move(gain_);
  }

 private:
  v1::ModelGain gain_;
  // The calls are in the report's order: timed ones by time saved, then the rest by FLOPs.
  std::multimap<std::pair<bool, double>, v1::ModelGain::Call, std::greater<>> calls_;
  std::map<std::pair<std::string, std::string>, v1::Library> libraries_;
  double flops_ = 0;
  double tuned_flops_ = 0;
};

absl::StatusOr<v1::ModelGain> GainOf(Store& store, const v1::Model& model, const Stack& stack,
                                     const v1::ReportRequest& request) {
  GainBuilder gain(model, stack.model);
  for (const v1::Problem& description : model.calls()) {
    ASSIGN_OR_RETURN(const Problem problem, Problem::Create(description));
    v1::ModelGain::Call call;
    call.set_count(description.count());
    call.set_note("not tuned");
    for (const v1::Device& device : stack.libraries) {
      const v1::Library& library = device.libraries(0);
      const ResultKey key{problem.key(), stack.model, library.name(), library.version(),
                          request.target().cache_state()};
      ASSIGN_OR_RETURN(const std::optional<tables::Current> stored, store.Current(key));
      if (!stored || call.has_time_us()) continue;
      SetTimes({problem, {key, device}}, stored->result, request.constraints(), *store.Rules(),
               call);
      gain.Use(library);
    }
    gain.Add(problem, std::move(call));
  }
  return std::move(gain).Finish();
}

// A run is credited with what it was given, and not with what the store has now.
absl::Status ReportOnRun(const v1::Model& model, const v1::Target& target,
                         const Send<v1::ModelGain>& send) {
  std::map<std::string, GainBuilder> by_device;
  for (const v1::Served& served : model.served()) {
    if (!Covers(target, served.device(), served.library())) continue;
    GainBuilder& gain =
        by_device.try_emplace(served.device(), model, served.device()).first->second;
    gain.Use(served.library());
    for (const v1::Served::Call& given : served.calls()) {
      ASSIGN_OR_RETURN(const Problem problem, Problem::Create(model.calls(given.index())));
      v1::ModelGain::Call call;
      call.set_count(given.count());
      call.set_note(given.note());
      if (given.time_us() > 0) {
        call.set_default_time_us(given.default_time_us());
        call.set_time_us(given.time_us());
      }
      gain.Add(problem, std::move(call));
    }
  }
  for (const v1::SharedTunings& shared : model.shared()) {
    if (Covers(target, shared.device(), {}))
      by_device.try_emplace(shared.device(), model, shared.device()).first->second.Add(shared);
  }
  for (auto& [device, gain] : by_device) send(std::move(gain).Finish());
  return absl::OkStatus();
}

bool IsForgotten(const v1::Model& model) { return model.calls().empty() && model.shared().empty(); }

// Stacks that differ in a library that the model does not use give one report.
absl::Status ReportOn(Store& store, const v1::Model& model, const std::vector<Stack>& stacks,
                      const v1::ReportRequest& request, const Send<v1::ModelGain>& send) {
  std::vector<v1::ModelGain> gains;
  for (const Stack& stack : stacks) {
    ASSIGN_OR_RETURN(v1::ModelGain gain, GainOf(store, model, stack, request));
    if (!gain.libraries().empty()) gains.push_back(std::move(gain));
  }
  const auto within = [](const v1::ModelGain& part, const v1::ModelGain& whole) {
    return part.device() == whole.device() &&
           std::ranges::includes(
               whole.libraries(), part.libraries(), [](const auto& a, const auto& b) {
                 return std::tie(a.name(), a.version()) < std::tie(b.name(), b.version());
               });
  };
  std::ranges::stable_sort(gains, std::greater(), &v1::ModelGain::libraries_size);
  for (auto gain = gains.begin(); gain != gains.end(); ++gain) {
    if (std::none_of(gains.begin(), gain, std::bind_front(within, std::cref(*gain)))) send(*gain);
  }
  if (gains.empty()) {
    ASSIGN_OR_RETURN(const v1::ModelGain untuned, GainOf(store, model, {}, request));
    send(untuned);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<v1::PutModelResponse> PutModel(Committer& committer, const v1::Model& model) {
  v1::Record record;
  ASSIGN_OR_RETURN(*record.mutable_model(), CanonicalModel(model));
  record.mutable_model()->set_at_unix_us(absl::ToUnixMicros(absl::Now()));
  RETURN_IF_ERROR(Validate(record));
  ASSIGN_OR_RETURN(const v1::Record standing, committer.Commit(record));
  // Another host's clock may be ahead of this one's.
  if (RankOf(standing) > RankOf(record)) {
    record.mutable_model()->set_at_unix_us(RankOf(standing) + 1);
    RETURN_IF_ERROR(committer.Commit(record).status());
  }
  return v1::PutModelResponse();
}

absl::StatusOr<Refill<v1::ModelGain>> Report(Store& store, const v1::ReportRequest& request) {
  RETURN_IF_ERROR(CheckTarget(request.target()));
  std::deque<std::string> names;
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) {
    return snapshot.ForEachNote(kModelPrefix, [&](const v1::Record& record) {
      const auto& wanted = request.models();
      if (!IsForgotten(record.model()) &&
          (wanted.empty() || std::ranges::count(wanted, record.model().name()) > 0)) {
        names.push_back(record.model().name());
      }
      return absl::OkStatus();
    });
  }));
  for (const std::string& name : request.models()) {
    if (std::ranges::count(names, name) > 0) continue;
    const std::string near = Nearest(name, {names.begin(), names.end()});
    return absl::NotFoundError(absl::StrCat("the daemon knows no model ", Quoted(name),
                                            near.empty() ? "" : "; did you mean " + near + "?"));
  }
  // One model at a time is in memory.
  return [&store, request, names](const Send<v1::ModelGain>& send) mutable -> absl::StatusOr<bool> {
    if (names.empty()) return false;
    v1::Model model;
    RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) {
      return snapshot.ForEachNote(kModelPrefix + names.front(), [&](v1::Record record) {
        if (record.model().name() == names.front()) model = std::move(*record.mutable_model());
        return absl::OkStatus();
      });
    }));
    names.pop_front();
    if (IsForgotten(model)) return true;
    std::vector<v1::ModelGain> gains;
    const auto keep = [&](const v1::ModelGain& gain) { gains.push_back(gain); };
    RETURN_IF_ERROR(
        !model.served().empty() || !model.shared().empty()
            ? ReportOnRun(model, request.target(), keep)
            : ReportOn(store, model, StacksOf(store.Devices(), request.target()), request, keep));
    for (v1::ModelGain& gain : gains) {
      RETURN_IF_ERROR(AddSlowdowns(store, request.target().cache_state(), gain));
      send(gain);
    }
    return true;
  };
}

}  // namespace autotune
