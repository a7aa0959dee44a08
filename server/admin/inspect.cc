#include "server/admin/inspect.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "autotune/base/status.h"

namespace autotune {

absl::StatusOr<v1::Answer> DefaultAnswer(const v1::TuningResult& result, const RuleSet& rules) {
  ASSIGN_OR_RETURN(const ScopedProblem scoped, ScopedProblemOf(result));
  return AnswerFrom(scoped, result, {}, rules, v1::SOURCE_STORED);
}

absl::StatusOr<v1::ListAnswersResponse> ListAnswers(Store& store,
                                                    const v1::ListAnswersRequest& request) {
  v1::ListAnswersRequest page = request;
  ASSIGN_OR_RETURN(const int limit, LimitOr(request.limit(), 50));
  page.set_limit(limit);
  if (page.offset() < 0) return Invalid("the offset is negative");
  // A full disk must not stop a listing.
  store.uses().Save().IgnoreError();
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  v1::ListAnswersResponse response;
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t total, snapshot.Count(page.filter()));
    response.set_total(total);
    return snapshot.ForEach(page, [&](const Listed& listed) -> absl::Status {
      v1::ListAnswersResponse::Entry& entry = *response.add_entries();
      ASSIGN_OR_RETURN(*entry.mutable_answer(), DefaultAnswer(listed.result, *rules));
      *entry.mutable_problem() = listed.result.problem();
      entry.set_tuned_at_unix_s(listed.result.tuned_at_unix_s());
      entry.set_uses(listed.uses);
      return absl::OkStatus();
    });
  }));
  return response;
}

absl::StatusOr<v1::ListRulesResponse> ListRules(Store& store,
                                                const v1::ListRulesRequest& /*request*/) {
  v1::ListRulesResponse response;
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  for (const v1::Rule* rule : rules->InForce()) *response.add_rules() = *rule;
  return response;
}

absl::StatusOr<Selected> Select(Store& store, const Fleet& fleet, const v1::Selector& selector) {
  std::optional<ScopedProblem> scoped;
  if (selector.id().empty()) {
    ASSIGN_OR_RETURN(scoped, fleet.Ask(selector.problem(), selector.target()));
  }
  std::vector<Listed> history;
  RETURN_IF_ERROR(Snapshot::Take(store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(
        const ResultKey key,
        scoped ? scoped->scope.key : snapshot.KeyOfId(absl::AsciiStrToLower(selector.id())));
    ASSIGN_OR_RETURN(history, snapshot.History(key));
    return absl::OkStatus();
  }));
  if (!scoped) {
    ASSIGN_OR_RETURN(scoped, ScopedProblemOf(history.at(0).result));
  }
  return Selected{*std::move(scoped), std::move(history)};
}

absl::StatusOr<v1::Explanation> Explain(Store& store, const Fleet& fleet,
                                        const v1::Selector& selector) {
  store.uses().Save().IgnoreError();
  ASSIGN_OR_RETURN(const Selected selected, Select(store, fleet, selector));
  if (selected.history.empty()) return absl::NotFoundError("it is not tuned");
  const std::shared_ptr<const RuleSet> rules = store.Rules();
  v1::Explanation explanation;
  const v1::TuningResult& result = *explanation.mutable_result() = selected.history[0].result;
  *explanation.mutable_answer() =
      AnswerFrom(selected.scoped, result, selector.constraints(), *rules, v1::SOURCE_STORED);
  explanation.set_uses(selected.history[0].uses);
  for (const v1::Measurement& kept : result.kept()) {
    explanation.add_exclusions(
        Exclusion(selected.scoped, selector.constraints(), *rules, kept.candidate()));
  }
  for (size_t i = 1; i < selected.history.size(); ++i) {
    v1::TuningResult& earlier = *explanation.add_history() = selected.history[i].result;
    earlier.clear_failures();
    earlier.mutable_kept()->DeleteSubrange(1, earlier.kept_size() - 1);
  }
  for (const v1::Rule* rule : rules->Concerning(selected.scoped.scope.key))
    *explanation.add_rules() = *rule;
  return explanation;
}

}  // namespace autotune
