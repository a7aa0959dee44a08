#include "server/serving/answerer.h"

#include <algorithm>
#include <utility>

#include "autotune/answer/choose.h"
#include "autotune/base/parallel.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "autotune/problem/search_options.h"
#include "autotune/records/records.h"
#include "server/jobs/hints.h"
#include "storage/sqlite/neighbours.h"

namespace autotune {

// A caller that takes a matmul's algorithm only from the library's list gains nothing by a sweep.
v1::SearchOptions Answerer::Terms::SearchFor(const ScopedProblem& scoped) const {
  v1::SearchOptions needed = search;
  if (NeedsListPosition(constraints) && scoped.problem.is_matmul()) {
    needed.set_effort(v1::EFFORT_QUICK);
  }
  return needed;
}

absl::StatusOr<Answerer::Terms> Answerer::TermsOf(const v1::LookupRequest& request) const {
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.target(), fleet_.Entries()));
  return Terms{std::move(catalog), request.constraints(), request.build_id(), request.search(),
               BuildReplies(store_, committer_, request.build_id(), request.constraints(), false)};
}

absl::StatusOr<Answerer::Terms> Answerer::TermsOf(const v1::TuneRequest& request) const {
  ASSIGN_OR_RETURN(Catalog catalog, Catalog::For(request.target(), fleet_.Entries()));
  return Terms{std::move(catalog), request.constraints(), request.build_id(), request.search(),
               BuildReplies(store_, committer_, request.build_id(), request.constraints(), true)};
}

absl::StatusOr<Answerer::Known> Answerer::Recall(const v1::Problem& description, const Terms& terms,
                                                 std::optional<ResultSummary>* standing,
                                                 bool again) {
  RETURN_IF_ERROR(store_.Trustworthy());
  Known known;
  absl::StatusOr<Problem> problem = Problem::Create(description);
  absl::StatusOr<Scope> scope = problem.ok() ? terms.catalog.ScopeOf(*problem) : problem.status();
  if (absl::IsNotFound(scope.status()) && !terms.build_id.empty()) {
    // Such a miss has no key to be kept under, so a later call could get another reply.
    return absl::FailedPreconditionError(absl::StrCat(
        "under a build id the device and library must be known, but ", scope.status().message()));
  }
  if (!scope.ok()) {
    known.answer = WithError({}, scope.status());
    if (description.name().size() <= Problem::kMaxNameBytes)
      known.answer.set_name(description.name());
    if (problem.ok()) known.answer.set_key(problem->key());
    return known;
  }
  const ScopedProblem& scoped =
      known.scoped.emplace(ScopedProblem{*std::move(problem), *std::move(scope)});
  const ResultKey& key = scoped.scope.key;
  known.origin.stamp = store_.StampOf(key);
  ASSIGN_OR_RETURN(const std::optional<tables::Current> stored, store_.Current(key));
  known.answer = stored ? AnswerFrom(scoped, stored->result, terms.constraints, *store_.Rules(),
                                     v1::SOURCE_STORED)
                        : Miss(scoped);
  known.has_result = stored.has_value();
  known.wants_search = !stored || WantsFullerSearch(stored->result, terms.SearchFor(scoped));
  if (stored && standing != nullptr) *standing = ResultSummary::Of(stored->result, known.answer);
  if (!again) monitor_.CountAnswers(stored ? 1 : 0, stored ? 0 : 1);
  if (stored) store_.uses().Count({known.origin.answer = stored->answer});
  ASSIGN_OR_RETURN(known.lost, stored ? false : store_.WasLost(ResultSubject(key)));
  if (known.lost) {
    known.answer = WithError(known.answer,
                             absl::DataLossError("its result was damaged, and has been set aside"));
  }
  ASSIGN_OR_RETURN(known.frozen, terms.replies.Recall(key, known.answer));
  return known;
}

absl::Status Answerer::Freeze(const Terms& terms, absl::Span<Known* const> batch) {
  if (terms.build_id.empty()) return absl::OkStatus();
  std::vector<BuildReplies::Fresh> fresh;
  for (Known* known : batch) {
    if (known->scoped && !known->frozen)
      fresh.push_back({known->scoped->scope.key, &known->answer});
  }
  return terms.replies.Freeze(std::move(fresh));
}

absl::Status Answerer::CanTune(const ScopedProblem& scoped) const {
  RETURN_IF_ERROR(fleet_.CanMeasure(scoped.scope.key));
  return CheckFits(scoped.problem, scoped.scope.device);
}

absl::Status Answerer::List(const ScopedProblem& scoped, const v1::SearchOptions& search,
                            const std::function<bool(const Listing&)>& take) {
  ASSIGN_OR_RETURN(RemoteDevice* const device, fleet_.ListerFor(scoped.scope.key));
  RETURN_IF_ERROR(CheckFits(scoped.problem, scoped.scope.device));
  const absl::Status status =
      device->List({.problem = scoped.problem,
                    .effort = EffortOf(search),
                    .budget_s = BudgetOf(search),
                    .library = scoped.scope.key.library,
                    .hints = {search.hints().begin(), search.hints().end()}},
                   take);
  // A worker that did not start may start later, so no build must keep this reply.
  const bool may_pass = absl::IsCancelled(status) || absl::IsFailedPrecondition(status);
  return may_pass ? absl::UnavailableError(status.message()) : status;
}

absl::StatusOr<std::vector<v1::Candidate>> Answerer::Suggestions(const ScopedProblem& scoped,
                                                                 v1::SearchOptions search) {
  search.set_effort(v1::EFFORT_QUICK);
  std::vector<v1::Candidate> all;
  RETURN_IF_ERROR(List(scoped, search, [&](const Listing& listing) {
    all.insert(all.end(), listing.candidates.begin(), listing.candidates.end());
    return true;
  }));
  return all;
}

v1::Answer Answerer::Guess(const ScopedProblem& scoped, const v1::Constraints& constraints) {
  const absl::StatusOr<std::vector<v1::Candidate>> suggestions = Suggestions(scoped);
  if (!suggestions.ok()) return WithError(Miss(scoped), suggestions.status());
  for (const v1::Candidate& candidate : *suggestions) {
    if (Exclusion(scoped, constraints, *store_.Rules(), candidate).empty())
      return HeuristicAnswer(scoped, candidate);
  }
  return WithError(Miss(scoped),
                   absl::NotFoundError("the library suggests nothing that meets the constraints"));
}

absl::StatusOr<v1::Answer> Answerer::Borrow(const ScopedProblem& scoped,
                                            const v1::Constraints& constraints) {
  constexpr size_t kNeighboursAsked = 8;
  ASSIGN_OR_RETURN(const std::vector<v1::TuningResult> neighbours,
                   NeighboursOf(store_, scoped.problem, scoped.scope.key,
                                Similarity::kOnlySizesDiffer, kNeighboursAsked));
  const std::shared_ptr<const RuleSet> rules = store_.Rules();
  std::vector<v1::Answer> winners;
  v1::SearchOptions search;
  for (const v1::TuningResult& result : neighbours) {
    ASSIGN_OR_RETURN(const ScopedProblem theirs, ScopedProblemOf(result));
    v1::Answer winner = AnswerFrom(theirs, result, constraints, *rules, v1::SOURCE_STORED);
    if (!winner.has_algorithm()) continue;
    AddHints({winner.algorithm()}, search);
    winners.push_back(std::move(winner));
  }
  if (winners.empty()) return Miss(scoped);
  const absl::StatusOr<std::vector<v1::Candidate>> accepted = Suggestions(scoped, search);
  if (!accepted.ok()) return WithError(Miss(scoped), accepted.status());
  for (const v1::Answer& winner : winners) {
    const auto own = std::ranges::find(*accepted, AlgorithmKey(winner.algorithm()),
                                       [](const auto& c) { return AlgorithmKey(c.algorithm()); });
    // Only compiling such a kernel shows whether it takes the shape, and what workspace it needs.
    if (own == accepted->end() || (own->runtime_compiled() && !own->has_heuristic_rank())) continue;
    if (Exclusion(scoped, constraints, *rules, *own).empty())
      return NeighbourAnswer(scoped, *own, winner.key());
  }
  return Miss(scoped);
}

absl::Status Answerer::Queue(const Terms& terms, absl::Span<Known* const> batch) {
  const auto note = [](Known& known, const absl::Status& verdict) {
    known.answer.set_queued(verdict.ok());
    if (!verdict.ok() && !known.answer.has_algorithm() && !known.lost)
      known.answer = WithError(known.answer, verdict);
  };
  std::vector<Known*> wanting;
  std::vector<v1::Job> jobs;
  for (Known* const each : batch) {
    Known& known = *each;
    if (!known.wants_search) continue;
    absl::Status able = fleet_.CanQueue(known.scoped->scope.key);
    able.Update(CheckFits(known.scoped->problem, known.scoped->scope.device));
    if (!able.ok()) {
      note(known, able);
      continue;
    }
    wanting.push_back(&known);
    jobs.push_back(JobOf(*known.scoped, terms.SearchFor(*known.scoped)));
  }
  ASSIGN_OR_RETURN(const std::vector<absl::Status> verdicts, background_.Add(jobs));
  for (size_t i = 0; i < wanting.size(); ++i) note(*wanting[i], verdicts[i]);
  return absl::OkStatus();
}

absl::Status Answerer::QueueStranded(const Terms& terms, absl::Span<Known* const> batch) {
  std::vector<Known*> stranded;
  for (Known* known : batch) {
    if (!known->wants_search || known->frozen || !known->had_no_device) continue;
    const ResultKey& key = known->scoped->scope.key;
    if (!fleet_.CanMeasure(key).ok() && fleet_.CanQueue(key).ok()) stranded.push_back(known);
  }
  RETURN_IF_ERROR(Queue(terms, stranded));
  for (Known* known : stranded) {
    if (known->answer.queued() && known->answer.has_error()) {
      known->answer.mutable_error()->append("; it is queued until one comes");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<v1::LookupResponse> Answerer::Lookup(const v1::LookupRequest& request,
                                                    std::vector<Origin>* origins,
                                                    const std::function<bool()>& gone) {
  RETURN_IF_ERROR(CheckLimits(request.problems_size(), request.build_id(), request.search()));
  ASSIGN_OR_RETURN(const Terms terms, TermsOf(request));
  std::vector<Known> all(request.problems_size());
  // Each problem costs some tens of microseconds, and so does starting a thread.
  constexpr int kLeastPerThread = 32;
  static const int most_threads = std::min(AvailableCores(), 4);
  RETURN_IF_ERROR(ParallelFor(
      all.size(), std::min(request.problems_size() / kLeastPerThread, most_threads),
      [&](int /*thread*/, size_t index) -> absl::Status {
        ASSIGN_OR_RETURN(all[index], Recall(request.problems(static_cast<int>(index)), terms));
        return absl::OkStatus();
      }));
  std::vector<Known*> batch;
  std::vector<Known*> lost;
  for (Known& known : all) {
    if (gone && gone()) return CallerGone();
    if (known.lost) lost.push_back(&known);
    const bool missing = known.scoped && !known.has_result && !known.frozen;
    if (missing && request.neighbour()) {
      ASSIGN_OR_RETURN(v1::Answer borrowed, Borrow(*known.scoped, terms.constraints));
      if (borrowed.has_algorithm() || !known.lost) known.answer = std::move(borrowed);
      // The answer is not cached, since a nearer neighbour may be tuned at any time.
      known.origin.stamp.reset();
    }
    if (missing && request.heuristic() && !known.answer.has_algorithm())
      known.answer = Guess(*known.scoped, terms.constraints);
    batch.push_back(&known);
  }
  RETURN_IF_ERROR(Freeze(terms, batch));
  // What was lost is tuned again, whether or not this caller asks for that.
  if (request.queue() || !lost.empty())
    RETURN_IF_ERROR(Queue(terms, request.queue() ? batch : lost));

  v1::LookupResponse response;
  for (Known& known : all) {
    if (known.answer.has_error() || known.answer.has_queued()) known.origin.stamp.reset();
    if (origins != nullptr) origins->push_back(known.origin);
    *response.add_answers() = std::move(known.answer);
  }
  return response;
}

absl::Status Answerer::ListCandidates(const v1::ListCandidatesRequest& request,
                                      const std::function<bool()>& gone,
                                      const Send<v1::ListCandidatesResponse>& send) {
  constexpr int kPerMessage = 1000;
  RETURN_IF_ERROR(CheckLimits(1, "", request.search()));
  ASSIGN_OR_RETURN(const ScopedProblem scoped, fleet_.Ask(request.problem(), request.target()));
  // Replies are sent afterwards, so that a caller that stops reading keeps no worker from others.
  std::vector<v1::ListCandidatesResponse> responses(1);
  RETURN_IF_ERROR(List(scoped, request.search(), [&](const Listing& listing) {
    for (const v1::Candidate& candidate : listing.candidates) {
      if (responses.back().candidates_size() == kPerMessage) responses.emplace_back();
      *responses.back().add_candidates() = candidate;
    }
    responses.back().set_cut_short(listing.cut_short);
    return !gone();
  }));
  for (v1::ListCandidatesResponse& response : responses) {
    response.set_device(scoped.scope.key.model);
    *response.mutable_library() = scoped.scope.device.libraries(0);
    send(response);
  }
  return absl::OkStatus();
}

}  // namespace autotune
