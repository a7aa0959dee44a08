#include "server/tuner.h"

#include <algorithm>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "autotune/base/status.h"
#include "autotune/problem/device.h"
#include "autotune/search/choose.h"
#include "autotune/search/search.h"
#include "server/tuning.h"

namespace autotune {
namespace {

std::vector<Scheduler::Lane> LanesOf(Store& store, const Devices& devices,
                                     const std::filesystem::path& record_folder) {
  std::vector<Scheduler::Lane> lanes;
  for (const auto& owner : devices) {
    if (!owner->measures()) continue;
    RemoteDevice& device = *owner;
    lanes.push_back({[&device, model = ModelOf(device.description())](const ResultKey& key) {
                       const v1::Library* library = FindLibrary(device.description(), key.library);
                       return key.model == model && library != nullptr &&
                              library->version() == key.version;
                     },
                     std::bind_front(RunTuning, std::ref(store), std::ref(device), record_folder)});
  }
  return lanes;
}

absl::Status CheckSearch(const v1::SearchOptions& search) {
  if (!v1::Effort_IsValid(search.effort())) return Invalid("unknown effort");
  if (BudgetOf(search) > 0 && BudgetOf(search) <= kMaxBudgetS) return absl::OkStatus();
  return Invalid("the budget must be above 0 and at most ", kMaxBudgetS, " seconds");
}

absl::Status NoDeviceFor(const ResultKey& key, const char* task) {
  return absl::FailedPreconditionError(absl::StrCat("this daemon cannot ", task, " for ", key.model,
                                                    " with ", key.library, " ", key.version));
}

// A build's first reply, as a later call gets it.
void Repeat(const Question& question, v1::Answer& answer) {
  answer.set_name(question.problem.name());
  if (answer.source() == v1::SOURCE_MEASURED) answer.set_source(v1::SOURCE_STORED);
}

}  // namespace

Tuner::Tuner(Store& store, const Devices& devices, const std::filesystem::path& record_folder)
    : store_(store),
      devices_(devices),
      scheduler_(LanesOf(store, devices, record_folder), kMaxQueuedProblems) {}

void Tuner::Stop() {
  scheduler_.Stop();
  for (const auto& device : devices_) device->Cancel();
}

std::vector<CatalogEntry> Tuner::Entries() const {
  std::vector<CatalogEntry> entries;
  for (const auto& device : devices_) {
    entries.push_back({device->description(),
                       device->measures() ? v1::DeviceStatus::TUNES : v1::DeviceStatus::DEVICELESS,
                       device->name()});
  }
  for (v1::Device& device : store_.Devices()) entries.push_back({std::move(device)});
  return entries;
}

v1::ListDevicesResponse Tuner::ListDevices() const {
  v1::ListDevicesResponse response;
  for (v1::DeviceStatus& model : ListModels(Entries())) *response.add_devices() = std::move(model);
  return response;
}

absl::StatusOr<Question> Tuner::Ask(const v1::Problem& problem, const v1::Target& target) const {
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(target, Entries()));
  ASSIGN_OR_RETURN(Problem valid, Problem::Create(problem));
  ASSIGN_OR_RETURN(Scope scope, catalog.ScopeOf(valid));
  return Question{std::move(valid), std::move(scope)};
}

template <typename Request>
absl::StatusOr<Tuner::Terms> Tuner::TermsOf(const Request& request) const {
  if (request.problems_size() > kMaxProblemsPerCall) {
    return Invalid("a call takes at most ", kMaxProblemsPerCall, " problems, not ",
                   request.problems_size());
  }
  if (request.build_id().size() > kMaxBuildIdBytes) {
    return Invalid("the build id is longer than the limit of ", kMaxBuildIdBytes, " bytes");
  }
  RETURN_IF_ERROR(CheckSearch(request.search()));
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.target(), Entries()));
  return Terms{std::move(catalog), request.constraints(), request.build_id()};
}

absl::StatusOr<Tuner::Known> Tuner::Recall(const v1::Problem& description, const Terms& terms) {
  Known known;
  absl::StatusOr<Problem> problem = Problem::Create(description);
  absl::StatusOr<Scope> scope = problem.ok() ? terms.catalog.ScopeOf(*problem) : problem.status();
  if (!scope.ok()) {
    known.answer = WithError({}, scope.status());
    if (description.name().size() <= Problem::kMaxNameBytes)
      known.answer.set_name(description.name());
    if (problem.ok()) known.answer.set_key(problem->key());
    return known;
  }
  const Question& question =
      known.question.emplace(Question{*std::move(problem), *std::move(scope)});
  ASSIGN_OR_RETURN(known.result, store_.Latest(question.scope.key));
  known.answer = known.result
                     ? AnswerFrom(question, *known.result, terms.constraints, v1::SOURCE_STORED)
                     : Miss(question);
  if (terms.build_id.empty()) return known;
  ASSIGN_OR_RETURN(std::optional<v1::Answer> first,
                   store_.FirstReply(terms.build_id, terms.constraints, question.scope.key));
  if (first) {
    known.answer = *std::move(first);
    known.frozen = true;
    Repeat(question, known.answer);
  }
  return known;
}

// A failure is frozen like any miss: its caller has gone on to compile with the default.
absl::Status Tuner::Freeze(const Terms& terms, absl::Span<Known* const> batch) {
  if (terms.build_id.empty()) return absl::OkStatus();
  std::vector<Store::Reply> replies;
  std::vector<v1::Source> sources;
  for (Known* known : batch) {
    if (known->question && !known->frozen)
      replies.push_back({known->question->scope.key, &known->answer});
    sources.push_back(known->answer.source());
  }
  RETURN_IF_ERROR(store_.Freeze(terms.build_id, terms.constraints, replies));
  for (size_t i = 0; i < batch.size(); ++i) {
    Known& known = *batch[i];
    if (!known.question) continue;
    const bool waited = sources[i] == v1::SOURCE_MEASURED && known.answer.has_time_us();
    Repeat(*known.question, known.answer);
    if (waited) known.answer.set_source(v1::SOURCE_MEASURED);
  }
  return absl::OkStatus();
}

absl::Status Tuner::Submit(const Question& question, const v1::SearchOptions& search,
                           Mailbox* mailbox, int index) {
  if (question.scope.role != v1::DeviceStatus::TUNES)
    return NoDeviceFor(question.scope.key, "measure");
  RETURN_IF_ERROR(CheckFits(question.problem, question.scope.device));
  return scheduler_.Submit(question, search, mailbox, index);
}

absl::Status Tuner::List(const Question& question, const v1::SearchOptions& search,
                         const std::function<bool(const Listing&)>& take) {
  const auto device = std::ranges::find(devices_, question.scope.instance, &RemoteDevice::name);
  if (device == devices_.end()) return NoDeviceFor(question.scope.key, "list candidates");
  RETURN_IF_ERROR(CheckFits(question.problem, question.scope.device));
  const absl::Status status =
      (*device)->List(question.problem, search.effort(), BudgetOf(search), take);
  return absl::IsCancelled(status) ? absl::UnavailableError(status.message()) : status;
}

v1::Answer Tuner::Guess(const Question& question, const v1::Constraints& constraints) {
  v1::SearchOptions quick;
  quick.set_effort(v1::EFFORT_QUICK);
  std::optional<v1::Candidate> pick;
  const absl::Status status = List(question, quick, [&](const Listing& listing) {
    for (const v1::Candidate& candidate : listing.candidates) {
      if (!pick && MayServe(question, constraints, candidate)) pick = candidate;
    }
    return true;
  });
  if (pick) return HeuristicAnswer(question, *pick);
  return WithError(
      Miss(question),
      status.ok() ? absl::NotFoundError("the library suggests nothing that meets the constraints")
                  : status);
}

absl::StatusOr<v1::LookupResponse> Tuner::Lookup(const v1::LookupRequest& request) {
  ASSIGN_OR_RETURN(const Terms terms, TermsOf(request));
  std::vector<Known> all(request.problems_size());
  std::vector<Known*> batch;
  for (Known& known : all) {
    ASSIGN_OR_RETURN(known, Recall(request.problems(static_cast<int>(batch.size())), terms));
    if (request.heuristic() && known.question && !known.result && !known.frozen) {
      known.answer = Guess(*known.question, terms.constraints);
    }
    batch.push_back(&known);
  }
  RETURN_IF_ERROR(Freeze(terms, batch));

  v1::LookupResponse response;
  for (Known& known : all) {
    if (request.queue() && known.question &&
        (!known.result || WantsFullerSearch(*known.result, request.search()))) {
      const absl::Status status = Submit(*known.question, request.search(), nullptr, 0);
      known.answer.set_queued(status.ok());
      if (!status.ok() && !known.answer.has_algorithm())
        known.answer = WithError(known.answer, status);
    }
    *response.add_answers() = std::move(known.answer);
  }
  return response;
}

absl::Status Tuner::Tune(const v1::TuneRequest& request, const Caller<v1::TuneEvent>& caller) {
  ASSIGN_OR_RETURN(const Terms terms, TermsOf(request));
  Mailbox mailbox;
  const absl::Cleanup leave = [&] { scheduler_.Leave(&mailbox); };
  std::vector<Known> all(request.problems_size());
  std::vector<Known*> ready;
  for (int index = 0; index < request.problems_size(); ++index) {
    Known& known = all[index];
    ASSIGN_OR_RETURN(known, Recall(request.problems(index), terms));
    if (known.frozen && !known.answer.has_algorithm() && !known.answer.has_error()) {
      known.answer = WithError(known.answer,
                               absl::NotFoundError("this build has been told that it is a miss"));
    } else if (known.question && !known.frozen &&
               (!known.result || WantsFullerSearch(*known.result, request.search()))) {
      const absl::Status status = Submit(*known.question, request.search(), &mailbox, index);
      if (status.ok()) continue;
      if (absl::IsUnavailable(status)) return status;
      if (!known.result) known.answer = WithError(known.answer, status);
    }
    ready.push_back(&known);
  }

  for (size_t unanswered = all.size();;) {
    RETURN_IF_ERROR(Freeze(terms, ready));
    for (Known* known : std::exchange(ready, {})) {
      v1::TuneEvent event;
      event.set_index(static_cast<int>(known - all.data()));
      *event.mutable_answer() = std::move(known->answer);
      caller.send(event);
      --unanswered;
    }
    if (unanswered == 0) return absl::OkStatus();
    if (caller.gone()) return absl::CancelledError("the caller has gone");
    for (const auto& [index, what] : mailbox.Take(absl::Milliseconds(200))) {
      if (const auto* progress = std::get_if<v1::Progress>(&what)) {
        v1::TuneEvent event;
        event.set_index(index);
        *event.mutable_progress() = *progress;
        caller.send(event);
        continue;
      }
      const absl::StatusOr<Tuned>& tuned = *std::get<Mailbox::Finish>(what);
      RETURN_IF_ERROR(tuned.status());
      Known& known = all[index];
      const Question& question = *known.question;
      known.answer = tuned->result.ok()
                         ? AnswerFrom(question, *tuned->result, terms.constraints,
                                      tuned->measured ? v1::SOURCE_MEASURED : v1::SOURCE_STORED)
                         : WithError(Miss(question), tuned->result.status());
      ready.push_back(&known);
    }
  }
}

absl::Status Tuner::ListCandidates(const v1::ListCandidatesRequest& request,
                                   const Caller<v1::ListCandidatesResponse>& caller) {
  constexpr size_t kPerMessage = 1000;
  RETURN_IF_ERROR(CheckSearch(request.search()));
  ASSIGN_OR_RETURN(const Question question, Ask(request.problem(), request.target()));
  v1::ListCandidatesResponse response;
  response.set_device(question.scope.key.model);
  *response.mutable_library() = question.scope.device.libraries(0);
  return List(question, request.search(), [&](const Listing& listing) {
    for (const v1::Candidate& candidate : listing.candidates) {
      *response.add_candidates() = candidate;
      if (response.candidates_size() < static_cast<int>(kPerMessage)) continue;
      caller.send(response);
      response.clear_candidates();
    }
    response.set_cut_short(listing.cut_short);
    if (listing.done || !response.candidates().empty()) caller.send(response);
    response.clear_candidates();
    return !caller.gone();
  });
}

}  // namespace autotune
