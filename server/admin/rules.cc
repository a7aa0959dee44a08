#include "server/admin/rules.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"
#include "server/admin/inspect.h"

namespace autotune {
namespace {

// Returns the one library that the target can mean, for a denial that covers every problem.
absl::StatusOr<Scope> LibraryScope(const Fleet& fleet, const v1::Target& target) {
  std::vector<std::string> names;
  for (const KernelLibrary& library : KernelLibraries()) names.push_back(library.name);
  if (target.libraries_size() == 1) names = {target.libraries(0).name()};
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(target, fleet.Entries()));
  RETURN_IF_ERROR(catalog.Model().status());
  if (names.size() > 1)
    std::erase_if(names, [&](const std::string& name) {
      return absl::IsNotFound(catalog.ScopeOf(name).status());
    });
  if (names.size() != 1) return Invalid("name one library: ", absl::StrJoin(names, " or "));
  return catalog.ScopeOf(names[0]);
}

absl::Status AttachMeasurement(const Selected& selected, const RuleSet& rules, v1::Rule& pin) {
  v1::Constraints anything;
  anything.set_allow_nondeterministic(true);
  anything.set_allow_reduced_precision(true);
  for (const Listed& revision : selected.history) {
    for (const v1::Measurement& kept : revision.result.kept()) {
      if (AlgorithmKey(kept.candidate().algorithm()) != AlgorithmKey(pin.algorithm())) continue;
      const std::string exclusion = Exclusion(selected.scoped, anything, rules, kept.candidate());
      if (!exclusion.empty())
        return absl::FailedPreconditionError("that algorithm is " + exclusion);
      *pin.mutable_algorithm() = kept.candidate().algorithm();
      *pin.mutable_measurement() = kept;
      return absl::OkStatus();
    }
  }
  return absl::FailedPreconditionError(
      "only a checked candidate of the problem can be pinned; `show` lists them");
}

// Fills in all of a rule except who set it, when and why.
absl::StatusOr<v1::Rule> DraftRule(Store& store, const Fleet& fleet,
                                   const v1::SetRuleRequest& request, const RuleSet& rules,
                                   bool dry_run) {
  const bool pin = request.kind() == v1::Rule::PIN;
  if (!pin && request.kind() != v1::Rule::DENY) return Invalid("the rule is no pin or denial");
  const v1::Selector& selector = request.selector();
  std::optional<Selected> selected;
  if (!pin && request.has_algorithm() && selector.has_problem()) {
    // Such a denial needs nothing from the store.
    ASSIGN_OR_RETURN(ScopedProblem scoped, fleet.Ask(selector.problem(), selector.target()));
    selected = Selected{std::move(scoped), {}};
  } else if (pin || selector.by_case() != v1::Selector::BY_NOT_SET) {
    ASSIGN_OR_RETURN(selected, Select(store, fleet, selector));
  }
  ASSIGN_OR_RETURN(const Scope scope,
                   selected ? selected->scoped.scope : LibraryScope(fleet, selector.target()));
  v1::Rule rule;
  rule.set_kind(request.kind());
  rule.set_model(scope.key.model);
  *rule.mutable_library() = scope.device.libraries(0);
  rule.set_problem(scope.key.problem);
  if (pin) rule.set_cache_state(scope.key.cache_state);
  if (pin && request.lift()) return rule;

  if (request.has_algorithm()) {
    *rule.mutable_algorithm() = request.algorithm();
  } else {
    if (!pin && !(dry_run && selected)) return Invalid("name the algorithm");
    if (selected->history.empty()) return absl::NotFoundError("it is not tuned");
    const v1::Answer served = AnswerFrom(selected->scoped, selected->history[0].result,
                                         selector.constraints(), rules, v1::SOURCE_STORED);
    if (!served.has_algorithm()) return absl::NotFoundError(served.error());
    *rule.mutable_algorithm() = served.algorithm();
  }
  rule.set_any_knobs(!pin && request.any_knobs());
  if (rule.any_knobs()) rule.mutable_algorithm()->clear_tuning_knobs();
  if (pin) RETURN_IF_ERROR(AttachMeasurement(*selected, rules, rule));
  return rule;
}

absl::StatusOr<v1::Record> RecordOf(Store& store, const Fleet& fleet,
                                    const v1::SetRuleRequest& request, const RuleSet& rules,
                                    bool dry_run) {
  v1::Record record;
  v1::Rule& rule = *record.mutable_rule();
  ASSIGN_OR_RETURN(rule, DraftRule(store, fleet, request, rules, dry_run));
  const v1::Rule* earlier = rules.Latest(SubjectOf(rule));
  if (request.lift()) {
    if (earlier == nullptr || earlier->lifted())
      return absl::NotFoundError("no such rule is in force; `rules` lists them");
    rule = *earlier;
    rule.set_lifted(true);
  }
  rule.set_who(request.who());
  rule.set_why(request.why());
  // The rule must outrank the one before, whatever the clock of that one's daemon said.
  rule.set_at_unix_us(std::max(absl::ToUnixMicros(absl::Now()),
                               earlier != nullptr ? earlier->at_unix_us() + 1 : 0));
  RETURN_IF_ERROR(Validate(record));
  return record;
}

void Fail(const absl::Status& error, v1::SetRulesResponse::Outcome& outcome) {
  outcome.clear_rule();
  outcome.set_error(std::string(error.message()));
  outcome.set_error_code(error.raw_code());
}

}  // namespace

absl::StatusOr<v1::SetRulesResponse> SetRules(Store& store, Committer& committer,
                                              const Fleet& fleet,
                                              const v1::SetRulesRequest& request) {
  RETURN_IF_ERROR(CheckLimits(request.rules_size(), "", {}));
  // Each rule is judged as if those before it had been set.
  RuleSet rules = *store.Rules();
  v1::SetRulesResponse response;
  std::vector<v1::Record> records;
  for (const v1::SetRuleRequest& each : request.rules()) {
    v1::SetRulesResponse::Outcome& outcome = *response.add_outcomes();
    absl::StatusOr<v1::Record> record = RecordOf(store, fleet, each, rules, request.dry_run());
    if (!record.ok()) {
      Fail(record.status(), outcome);
      continue;
    }
    *outcome.mutable_rule() = record->rule();
    if (!request.dry_run()) rules.Put({record->rule()});
    records.push_back(*std::move(record));
  }
  if (request.dry_run()) return response;
  RETURN_IF_ERROR(committer.Commit(records));
  auto next = records.begin();
  for (v1::SetRulesResponse::Outcome& outcome : *response.mutable_outcomes()) {
    if (!outcome.has_rule()) continue;
    const v1::Rule& rule = outcome.rule();
    if (const v1::Rule& standing = next++->rule(); standing.at_unix_us() != rule.at_unix_us()) {
      Fail(absl::AbortedError(Quoted(standing.who()) +
                              " has just changed that rule; look at it, and try again"),
           outcome);
      continue;
    }
    spdlog::info("{} {} {}: {}", Quoted(rule.who()), rule.lifted() ? "lifted" : "set",
                 Printable(SubjectOf(rule)), Quoted(rule.why()));
  }
  return response;
}

absl::StatusOr<v1::Rule> SetRule(Store& store, Committer& committer, const Fleet& fleet,
                                 const v1::SetRuleRequest& request) {
  v1::SetRulesRequest one;
  *one.add_rules() = request;
  ASSIGN_OR_RETURN(const v1::SetRulesResponse response, SetRules(store, committer, fleet, one));
  const v1::SetRulesResponse::Outcome& outcome = response.outcomes(0);
  if (outcome.has_rule()) return outcome.rule();
  return absl::Status(static_cast<absl::StatusCode>(outcome.error_code()), outcome.error());
}

}  // namespace autotune
