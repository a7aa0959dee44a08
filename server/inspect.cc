#include "server/inspect.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "autotune/base/status.h"
#include "storage/cluster_registry.h"

namespace autotune {
namespace {

// None while the cluster cannot be reached.
std::vector<v1::DaemonStats> OtherDaemons(Node& node) {
  return node.link
      .With([&](postgres::Connection& connection) {
        return cluster::LiveDaemons(connection, node.link.daemon());
      })
      .value_or(std::vector<v1::DaemonStats>());
}

bool Concerns(const v1::Rule& rule, const ResultKey& key) {
  return !rule.lifted() && rule.model() == key.model && rule.library().name() == key.library &&
         rule.library().version() == key.version &&
         (rule.problem().empty() || rule.problem() == key.problem) &&
         (rule.kind() == v1::Rule::DENY || rule.cache_state() == key.cache_state);
}

}  // namespace

absl::StatusOr<int> LimitOr(int limit, int fallback, int most) {
  if (limit < 0 || limit > most) return Invalid("the limit must be 1 to ", most);
  return limit == 0 ? fallback : limit;
}

absl::StatusOr<v1::Answer> DefaultAnswer(const v1::TuningResult& result, const RuleSet& rules) {
  ASSIGN_OR_RETURN(const Question question, QuestionOf(result));
  return AnswerFrom(question, result, {}, rules, v1::SOURCE_STORED);
}

v1::DaemonStats OwnStats(Node& node) {
  v1::DaemonStats stats = node.monitor.Counts();
  stats.set_name(node.link.daemon());
  stats.set_version(AUTOTUNE_VERSION);
  if (node.link.configured())
    stats.set_cluster(node.link.up() ? v1::DaemonStats::CONNECTED : v1::DaemonStats::DISCONNECTED);
  for (const auto& device : node.fleet.own()) {
    v1::DaemonStats::Instance& instance = *stats.add_instances();
    instance.set_name(device->name());
    *instance.mutable_device() = device->description();
    instance.set_measures(device->measures());
    instance.set_fault(std::string(device->fault().message()));
  }
  for (auto& [status, claim] : node.scheduler.Running()) {
    if (claim != 0) status.set_id(claim);
    *stats.add_running() = std::move(status);
  }
  const QueueLengths lengths = node.scheduler.Lengths();
  stats.set_waiting_jobs(lengths.waiting);
  stats.set_background_jobs(lengths.background);
  stats.set_max_jobs(static_cast<int64_t>(node.scheduler.max_jobs()));
  stats.set_store_bytes(node.store.database().SizeBytes());
  // A store that cannot be read shows in its count of errors, and hides nothing else.
  Snapshot::Take(node.store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t answers, snapshot.CountAnswers());
    stats.set_answers(answers);
    ASSIGN_OR_RETURN(const int64_t unshared, node.link.configured() ? snapshot.CountUnshared() : 0);
    stats.set_provisional(unshared);
    return absl::OkStatus();
  }).IgnoreError();
  stats.set_storage_errors(node.store.database().errors());
  return stats;
}

absl::StatusOr<v1::StatsResponse> Stats(Node& node, const v1::StatsRequest& /*request*/) {
  v1::StatsResponse response;
  *response.add_daemons() = OwnStats(node);
  for (v1::DaemonStats& other : OtherDaemons(node)) *response.add_daemons() = std::move(other);
  const QueueLengths lengths = node.queue.Lengths();
  response.set_waiting_jobs(lengths.waiting);
  response.set_background_jobs(lengths.background);
  Summarize(response);
  return response;
}

absl::StatusOr<v1::ListDevicesResponse> ListDevices(Node& node,
                                                    const v1::ListDevicesRequest& /*request*/) {
  std::vector<CatalogEntry> entries = node.fleet.Entries();
  std::multimap<std::string, std::string> faults;
  for (const auto& device : node.fleet.own()) {
    if (const absl::Status fault = device->fault(); !fault.ok())
      faults.emplace(ModelOf(device->description()), fault.message());
  }
  for (const v1::DaemonStats& daemon : OtherDaemons(node)) {
    for (const v1::DaemonStats::Instance& instance : daemon.instances()) {
      if (!instance.measures()) continue;
      entries.push_back(
          {instance.device(), v1::DeviceStatus::CLUSTER, daemon.name() + " " + instance.name()});
      if (!instance.fault().empty())
        faults.emplace(ModelOf(instance.device()), daemon.name() + ": " + instance.fault());
    }
  }
  v1::ListDevicesResponse response;
  for (v1::DeviceStatus& model : ListModels(std::move(entries))) {
    for (auto [fault, last] = faults.equal_range(model.model()); fault != last; ++fault)
      model.add_faults(fault->second);
    *response.add_devices() = std::move(model);
  }
  return response;
}

absl::StatusOr<v1::ListJobsResponse> ListJobs(Node& node, const v1::ListJobsRequest& request) {
  ASSIGN_OR_RETURN(const int limit, LimitOr(request.limit(), 100));
  return node.queue.List(limit);
}

absl::StatusOr<v1::ListAnswersResponse> ListAnswers(Node& node,
                                                    const v1::ListAnswersRequest& request) {
  v1::ListAnswersRequest page = request;
  ASSIGN_OR_RETURN(const int limit, LimitOr(request.limit(), 50));
  page.set_limit(limit);
  if (page.offset() < 0) return Invalid("the offset is negative");
  // A full disk must not stop a listing.
  node.store.SaveUses().IgnoreError();
  const std::shared_ptr<const RuleSet> rules = node.store.Rules();
  v1::ListAnswersResponse response;
  RETURN_IF_ERROR(Snapshot::Take(node.store, [&](Snapshot& snapshot) -> absl::Status {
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

absl::StatusOr<v1::ListRulesResponse> ListRules(Node& node,
                                                const v1::ListRulesRequest& /*request*/) {
  v1::ListRulesResponse response;
  const std::shared_ptr<const RuleSet> rules = node.store.Rules();
  for (const auto& [subject, rule] : rules->all()) {
    if (!rule.lifted()) *response.add_rules() = rule;
  }
  return response;
}

absl::StatusOr<Selected> Select(Node& node, const v1::Selector& selector) {
  std::optional<Question> question;
  if (selector.id().empty()) {
    ASSIGN_OR_RETURN(const Catalog catalog, Catalog::For(selector.target(), node.fleet.Entries()));
    ASSIGN_OR_RETURN(Problem problem, Problem::Create(selector.problem()));
    ASSIGN_OR_RETURN(Scope scope, catalog.ScopeOf(problem));
    question = {std::move(problem), std::move(scope)};
  }
  std::vector<Listed> history;
  RETURN_IF_ERROR(Snapshot::Take(node.store, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(
        const ResultKey key,
        question ? question->scope.key : snapshot.KeyOfId(absl::AsciiStrToLower(selector.id())));
    ASSIGN_OR_RETURN(history, snapshot.History(key));
    return absl::OkStatus();
  }));
  if (!question) {
    ASSIGN_OR_RETURN(question, QuestionOf(history.at(0).result));
  }
  return Selected{*std::move(question), std::move(history)};
}

absl::StatusOr<v1::Explanation> Explain(Node& node, const v1::Selector& selector) {
  node.store.SaveUses().IgnoreError();
  ASSIGN_OR_RETURN(const Selected selected, Select(node, selector));
  if (selected.history.empty()) return absl::NotFoundError("it is not tuned");
  const std::shared_ptr<const RuleSet> rules = node.store.Rules();
  v1::Explanation explanation;
  const v1::TuningResult& result = *explanation.mutable_result() = selected.history[0].result;
  *explanation.mutable_answer() =
      AnswerFrom(selected.question, result, selector.constraints(), *rules, v1::SOURCE_STORED);
  explanation.set_uses(selected.history[0].uses);
  for (const v1::Measurement& kept : result.kept()) {
    explanation.add_exclusions(
        Exclusion(selected.question, selector.constraints(), *rules, kept.candidate()));
  }
  for (size_t i = 1; i < selected.history.size(); ++i) {
    v1::TuningResult& earlier = *explanation.add_history() = selected.history[i].result;
    earlier.clear_failures();
    earlier.mutable_kept()->DeleteSubrange(1, earlier.kept_size() - 1);
  }
  for (const auto& [subject, rule] : rules->all()) {
    if (Concerns(rule, selected.question.scope.key)) *explanation.add_rules() = rule;
  }
  return explanation;
}

}  // namespace autotune
