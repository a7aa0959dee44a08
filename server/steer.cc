#include "server/steer.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <set>

#include "absl/strings/str_join.h"
#include "absl/time/clock.h"
#include "autotune/answer/records.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "server/inspect.h"
#include "server/tuner.h"

namespace autotune {
namespace {

constexpr size_t kCommitBatch = 1000;

// For a denial of every problem: the one library that the target can mean.
absl::StatusOr<Scope> LibraryScope(Node& node, v1::Target target) {
  std::vector<std::string> names = {kCudnn, kCublasLt, kOneDnn};
  if (target.libraries_size() == 1) {
    names = {target.libraries(0).name()};
    if (target.libraries(0).version().empty()) target.clear_libraries();
  }
  ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(target, node.fleet.Entries()));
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
      const std::string exclusion = Exclusion(selected.question, anything, rules, kept.candidate());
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

// All but who, when and why.
absl::StatusOr<v1::Rule> DraftRule(Node& node, const v1::SetRuleRequest& request,
                                   const RuleSet& rules) {
  const bool pin = request.kind() == v1::Rule::PIN;
  if (!pin && request.kind() != v1::Rule::DENY) return Invalid("the rule is no pin or denial");
  const v1::Selector& selector = request.selector();
  std::optional<Selected> selected;
  if (pin || selector.by_case() != v1::Selector::BY_NOT_SET) {
    ASSIGN_OR_RETURN(selected, Select(node, selector));
  }
  ASSIGN_OR_RETURN(const Scope scope,
                   selected ? selected->question.scope : LibraryScope(node, selector.target()));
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
    if (!pin) return Invalid("name the algorithm");
    if (selected->history.empty()) return absl::NotFoundError("it is not tuned");
    const v1::Answer served = AnswerFrom(selected->question, selected->history[0].result,
                                         selector.constraints(), rules, v1::SOURCE_STORED);
    if (!served.has_algorithm()) return absl::NotFoundError(served.error());
    *rule.mutable_algorithm() = served.algorithm();
  }
  rule.set_any_knobs(!pin && request.any_knobs());
  if (rule.any_knobs()) rule.mutable_algorithm()->clear_tuning_knobs();
  if (pin) RETURN_IF_ERROR(AttachMeasurement(*selected, rules, rule));
  return rule;
}

class Retuner {
 public:
  Retuner(Node& node, const v1::RetuneRequest& request)
      : node_(node), request_(request), entries_(node.fleet.Entries()) {}

  absl::Status Add(const v1::TuningResult& result) {
    response_.set_matched(response_.matched() + 1);
    ASSIGN_OR_RETURN(Question question, QuestionOf(result));
    ResultKey& key = question.scope.key;
    key.version = request_.to_version().empty() ? VersionFor(key) : request_.to_version();
    question.scope.device.mutable_libraries(0)->set_version(key.version);
    v1::Job job = JobOf(question, request_.search());
    if (key.version == result.library().version()) {
      job.set_replaces(result.id());
    } else {
      ASSIGN_OR_RETURN(const std::optional<tables::Current> there, node_.store.Current(key));
      if (there && !NeedsMeasuring(job, there->result)) {
        response_.set_already_tuned(response_.already_tuned() + 1);
        return absl::OkStatus();
      }
    }
    if (const absl::Status able = node_.fleet.CanQueue(key); !able.ok() || request_.dry_run()) {
      Count(able);
      return absl::OkStatus();
    }
    jobs_.push_back(std::move(job));
    return jobs_.size() < kCommitBatch ? absl::OkStatus() : Flush();
  }

  absl::Status Flush() {
    ASSIGN_OR_RETURN(const std::vector<absl::Status> verdicts,
                     node_.backlog.Add(std::exchange(jobs_, {})));
    for (const absl::Status& verdict : verdicts) Count(verdict);
    return absl::OkStatus();
  }

  const v1::RetuneResponse& response() const { return response_; }

 private:
  std::string VersionFor(const ResultKey& key) const {
    std::set<std::string> running;
    for (const CatalogEntry& entry : entries_) {
      const v1::Library* library = FindLibrary(entry.device, key.library);
      if (entry.role >= v1::DeviceStatus::CLUSTER && library != nullptr &&
          ModelOf(entry.device) == key.model) {
        running.insert(library->version());
      }
    }
    return running.size() == 1 ? *running.begin() : key.version;
  }

  void Count(const absl::Status& verdict) {
    if (verdict.ok()) return response_.set_queued(response_.queued() + 1);
    if (response_.left_out() == 0) response_.set_reason(std::string(verdict.message()));
    response_.set_left_out(response_.left_out() + 1);
  }

  Node& node_;
  const v1::RetuneRequest& request_;
  const std::vector<CatalogEntry> entries_;
  std::vector<v1::Job> jobs_;
  v1::RetuneResponse response_;
};

absl::StatusOr<v1::PruneResponse> PruneAnswers(Node& node, const v1::Filter& filter, bool dry_run) {
  if (filter.has_unused_for_s() && node.link.configured()) {
    return absl::FailedPreconditionError(
        "a daemon counts only its own uses, so in a cluster it cannot tell what is unused");
  }
  if (filter.has_unused_for_s()) RETURN_IF_ERROR(node.store.SaveUses());
  v1::ListAnswersRequest all;
  *all.mutable_filter() = filter;
  v1::PruneResponse response;
  std::vector<v1::Record> batch;
  const auto prune = [&](const Listed& listed) {
    const ResultKey key = ResultKey::Of(listed.result);
    if (node.store.Rules()->PinOf(key) != nullptr) {
      response.set_pinned(response.pinned() + 1);
      return absl::OkStatus();
    }
    response.set_pruned(response.pruned() + 1);
    if (dry_run) return absl::OkStatus();
    v1::Pruned& pruned = *batch.emplace_back().mutable_pruned();
    pruned.set_through(listed.result.revision());
    pruned.set_problem(key.problem);
    pruned.set_model(key.model);
    *pruned.mutable_library() = listed.result.library();
    pruned.set_cache_state(key.cache_state);
    if (batch.size() < kCommitBatch) return absl::OkStatus();
    std::vector<v1::Record> full = std::exchange(batch, {});
    return node.ledger.Commit(full);
  };
  RETURN_IF_ERROR(
      Snapshot::Take(node.store, [&](Snapshot& snapshot) { return snapshot.ForEach(all, prune); }));
  RETURN_IF_ERROR(node.ledger.Commit(batch));
  return response;
}

}  // namespace

absl::StatusOr<v1::Rule> SetRule(Node& node, const v1::SetRuleRequest& request) {
  const std::shared_ptr<const RuleSet> rules = node.store.Rules();
  v1::Record record;
  v1::Rule& rule = *record.mutable_rule();
  ASSIGN_OR_RETURN(rule, DraftRule(node, request, *rules));
  const auto earlier = rules->all().find(SubjectOf(rule));
  const bool known = earlier != rules->all().end();
  if (request.lift()) {
    if (!known || earlier->second.lifted())
      return absl::NotFoundError("no such rule is in force; `rules` lists them");
    rule = earlier->second;
    rule.set_lifted(true);
  }
  rule.set_who(request.who());
  rule.set_why(request.why());
  // It must outrank the one before, whatever the clock of that one's daemon said.
  rule.set_at_unix_us(
      std::max(absl::ToUnixMicros(absl::Now()), known ? earlier->second.at_unix_us() + 1 : 0));
  RETURN_IF_ERROR(Validate(record));
  ASSIGN_OR_RETURN(const v1::Record standing, node.ledger.Commit(record));
  if (standing.rule().at_unix_us() != rule.at_unix_us()) {
    return absl::AbortedError(Quoted(standing.rule().who()) +
                              " has just changed that rule; look at it, and try again");
  }
  spdlog::info("{} {} {}: {}", Quoted(rule.who()), rule.lifted() ? "lifted" : "set",
               Printable(SubjectOf(rule)), Quoted(rule.why()));
  return rule;
}

absl::StatusOr<v1::RetuneResponse> Retune(Node& node, const v1::RetuneRequest& request) {
  RETURN_IF_ERROR(CheckLimits(0, "", request.search()));
  RETURN_IF_ERROR(node.store.SaveUses());
  v1::ListAnswersRequest all;
  *all.mutable_filter() = request.filter();
  all.set_order(v1::ListAnswersRequest::BY_USES);
  Retuner retuner(node, request);
  RETURN_IF_ERROR(Snapshot::Take(node.store, [&](Snapshot& snapshot) {
    return snapshot.ForEach(all, [&](const Listed& listed) { return retuner.Add(listed.result); });
  }));
  RETURN_IF_ERROR(retuner.Flush());
  return retuner.response();
}

absl::StatusOr<v1::CancelResponse> Cancel(Node& node, const v1::CancelRequest& request) {
  RETURN_IF_ERROR(CheckLimits(request.ids_size(), "", {}));
  const absl::StatusOr<int64_t> cancelled = node.queue.Cancel(request);
  RETURN_IF_ERROR(node.backlog.Sweep());
  RETURN_IF_ERROR(cancelled.status());
  v1::CancelResponse response;
  response.set_cancelled(*cancelled);
  return response;
}

absl::StatusOr<v1::PruneResponse> Prune(Node& node, const v1::PruneRequest& request) {
  if (request.has_answers()) return PruneAnswers(node, request.answers(), request.dry_run());
  const int64_t age_s = request.builds_older_than_s() + request.reports_older_than_s();
  if (request.what_case() == v1::PruneRequest::WHAT_NOT_SET || age_s < 0)
    return Invalid("name answers, or an age of builds or reports");
  v1::Record record;
  record.mutable_pruned()->set_kind(request.has_builds_older_than_s() ? v1::Pruned::BUILDS
                                                                      : v1::Pruned::REPORTS);
  record.mutable_pruned()->set_through(absl::ToUnixSeconds(absl::Now()) - age_s);
  v1::PruneResponse response;
  RETURN_IF_ERROR(Snapshot::Take(node.store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t count, snapshot.CountOlder(record.pruned()));
    response.set_pruned(count);
    return absl::OkStatus();
  }));
  if (!request.dry_run()) RETURN_IF_ERROR(node.ledger.Commit(record).status());
  return response;
}

}  // namespace autotune
