// The commands that change what is served: pin, deny and their opposites, retune, cancel and prune.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "autotune/problem/device.h"
#include "client/cli/commands.h"
#include "client/cli/filter.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

// A command that would touch everything must say so.
absl::StatusOr<v1::Filter> RequiredFilter(const Options& options) {
  ASSIGN_OR_RETURN(v1::Filter filter, FilterOf(options));
  if ((filter.ByteSizeLong() == 0) != options.all)
    return Invalid("give either a filter or --all; see --help");
  return filter;
}

// Waits until no background job is left for a version that the retuning goes to.
absl::Status AwaitRetuning(const Options& options, const v1::RetuneResponse& retuning) {
  return AwaitJobs(options, retuning.queued(), [&](const v1::JobStatus& status) {
    return status.background() && std::ranges::any_of(retuning.moves(), [&](const auto& move) {
             const v1::Library* library = FindLibrary(status.job().device(), move.library());
             return library != nullptr && library->version() == move.to();
           });
  });
}

// Returns how many tunings have failed since each daemon of the cluster started.
absl::StatusOr<int64_t> FailedTunings(const Options& options) {
  ASSIGN_OR_RETURN(const auto stats,
                   CallAdmin<v1::StatsResponse>(options, "Stats", v1::StatsRequest()));
  int64_t failed = 0;
  for (const v1::DaemonStats& daemon : stats.daemons()) failed += daemon.failed_tunings();
  return failed;
}

absl::Status ShowChanges(const Options& options, const v1::RetuneResponse& retuning) {
  for (const v1::RetuneResponse::Move& move : retuning.moves()) {
    if (move.from() == move.to()) continue;
    Options diff = options;
    diff.filter.library = Printable(move.library());
    diff.from = move.from();
    diff.to = move.to();
    RETURN_IF_ERROR(Diff(diff).status());
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> WithdrawReport(const Options& options, bool deny) {
  ASSIGN_OR_RETURN(const v1::Filter filter, FilterOf(options));
  if (options.dry_run || options.all || filter.ByteSizeLong() > 0 || options.kind ||
      !options.files.empty() || !options.algorithm.empty()) {
    return Invalid("--report names one report, and takes no problem, filter or --dry-run");
  }
  v1::WithdrawReportRequest request;
  request.set_id(Printable(options.report));
  request.set_deny(deny);
  request.set_why(Printable(options.why));
  ASSIGN_OR_RETURN(const auto response,
                   CallAdmin<v1::PruneResponse>(options, "WithdrawReport", request));
  options.json
      ? PrintJson(response)
      : PrintParagraph(deny ? "The report is denied. Only another result can be pushed for its key."
                            : "The report is gone. The next push for its key stands.");
  return true;
}

absl::Status StatusOf(const v1::SetRulesResponse::Outcome& outcome) {
  return {static_cast<absl::StatusCode>(outcome.error_code()), outcome.error()};
}

// Sets the rule for each selector, and prints those that were set.
absl::StatusOr<std::vector<absl::Status>> SetRules(Connection& connection,
                                                   const v1::SetRuleRequest& rule, bool json,
                                                   const std::vector<v1::Selector>& selectors) {
  v1::SetRulesRequest request;
  for (const v1::Selector& selector : selectors)
    *(*request.add_rules() = rule).mutable_selector() = selector;
  const auto call = [&]() -> absl::StatusOr<v1::SetRulesResponse> {
    auto response = connection.Call<v1::SetRulesResponse>("Admin/SetRules", request);
    if (!absl::IsUnimplemented(response.status())) return response;
    return absl::UnimplementedError("the daemon runs an older release; upgrade it");
  };
  std::vector<absl::Status> outcomes(selectors.size());
  // If the daemon chose it, a call repeated after a failover would deny the runner-up too.
  if (rule.kind() == v1::Rule::DENY && !rule.lift() && !rule.has_algorithm()) {
    request.set_dry_run(true);
    ASSIGN_OR_RETURN(const v1::SetRulesResponse served, call());
    request.set_dry_run(false);
    for (int i = 0; i < served.outcomes_size(); ++i) {
      if (outcomes.at(i) = StatusOf(served.outcomes(i)); outcomes[i].ok())
        *request.mutable_rules(i)->mutable_algorithm() = served.outcomes(i).rule().algorithm();
    }
  }
  ASSIGN_OR_RETURN(const v1::SetRulesResponse response, call());
  for (int i = 0; i < response.outcomes_size(); ++i) {
    const v1::SetRulesResponse::Outcome& outcome = response.outcomes(i);
    outcomes.at(i).Update(StatusOf(outcome));
    if (outcome.has_rule()) json ? PrintJson(outcome.rule()) : PrintRule(outcome.rule());
  }
  return outcomes;
}

}  // namespace

absl::StatusOr<bool> SetRule(v1::Rule::Kind kind, bool lift, const Options& options) {
  if (!options.report.empty()) return WithdrawReport(options, !lift);
  v1::SetRuleRequest request;
  request.set_kind(kind);
  request.set_lift(lift);
  request.set_who(UserName());
  request.set_why(IsUtf8(options.why) ? options.why : Printable(options.why));
  if (!options.algorithm.empty()) RETURN_IF_ERROR(ParseAlgorithm(options.algorithm, request));
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  const auto set = std::bind_front(SetRules, std::ref(*connection), request, options.json);
  if (kind == v1::Rule::PIN || options.kind || !options.files.empty())
    return ForEachSelector(options, Namesakes::kRefuse, set);

  // Here a library may go without its version.
  Options versioned = options;
  const bool bare = options.libraries.size() == 1 && !absl::StrContains(options.libraries[0], '=');
  if (bare) versioned.libraries.clear();
  v1::Selector every_problem;
  ASSIGN_OR_RETURN(*every_problem.mutable_target(), TargetOf(versioned));
  if (bare)
    every_problem.mutable_target()->add_libraries()->set_name(
        absl::AsciiStrToLower(Printable(options.libraries[0])));
  ASSIGN_OR_RETURN(const std::vector<absl::Status> outcomes, set(std::vector{every_problem}));
  RETURN_IF_ERROR(outcomes[0]);
  return true;
}

absl::StatusOr<bool> Retune(const Options& options) {
  v1::RetuneRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), RequiredFilter(options));
  ASSIGN_OR_RETURN(*request.mutable_search(), SearchOf(options));
  request.set_to_version(Printable(options.to));
  request.set_dry_run(options.dry_run);
  const bool waits = options.wait && !options.dry_run;
  ASSIGN_OR_RETURN(const int64_t failed_before, waits ? FailedTunings(options) : 0);
  ASSIGN_OR_RETURN(const auto response, CallAdmin<v1::RetuneResponse>(options, "Retune", request));
  options.json ? PrintJson(response)
               : PrintParagraph(absl::StrCat(
                     options.dry_run ? "Would queue " : "Queued ", response.queued(), " of ",
                     Counted(response.matched(), "answer"),
                     response.already_tuned() > 0
                         ? absl::StrCat("; ", response.already_tuned(), " tuned already")
                         : "",
                     "."));
  if (response.left_out() > 0)
    Complain(absl::StrCat(response.left_out(), " left out: ", response.reason()));
  if (waits) {
    RETURN_IF_ERROR(AwaitRetuning(options, response));
    RETURN_IF_ERROR(ShowChanges(options, response));
    ASSIGN_OR_RETURN(const int64_t failed, FailedTunings(options));
    if (failed > failed_before) {
      Complain(absl::StrCat(Counted(failed - failed_before, "tuning"),
                            " failed meanwhile; `top` and the daemon's log say why"));
      return false;
    }
  }
  return response.left_out() == 0;
}

absl::StatusOr<bool> Cancel(const Options& options) {
  if (options.job_ids.empty() && !options.background)
    return Invalid("give the ids of jobs, or --background");
  v1::CancelRequest request;
  request.mutable_ids()->Add(options.job_ids.begin(), options.job_ids.end());
  request.set_background(options.background);
  ASSIGN_OR_RETURN(const auto response, CallAdmin<v1::CancelResponse>(options, "Cancel", request));
  options.json
      ? PrintJson(response)
      : PrintParagraph(absl::StrCat("Cancelled ", Counted(response.cancelled(), "job"), "."));
  const bool complete = response.cancelled() >= request.ids_size();
  if (!complete) Complain("some of those jobs do not exist, or have ended");
  return complete;
}

absl::StatusOr<bool> Prune(const Options& options) {
  if (!options.report.empty()) return WithdrawReport(options, false);
  v1::PruneRequest request;
  request.set_dry_run(options.dry_run);
  ASSIGN_OR_RETURN(const v1::Filter filter, RequiredFilter(options));
  v1::Filter beyond_age = filter;
  beyond_age.clear_older_than_s();
  if (options.what == "answers") {
    *request.mutable_answers() = filter;
  } else if (options.what == "losses") {
    if (!options.all) return Invalid("losses are pruned by --all alone");
    request.set_losses(true);
  } else if (options.what == "reports" && beyond_age.ByteSizeLong() > 0) {
    *request.mutable_reports() = filter;
  } else {
    if (options.what == "builds") request.set_builds_older_than_s(filter.older_than_s());
    if (options.what == "reports") request.set_reports_older_than_s(filter.older_than_s());
    if (options.what == "models") request.set_models_older_than_s(filter.older_than_s());
    if (beyond_age.ByteSizeLong() > 0)
      return Invalid(options.what, " are pruned by --older-than or --all alone");
  }
  ASSIGN_OR_RETURN(const auto response, CallAdmin<v1::PruneResponse>(options, "Prune", request));
  static const std::map<std::string, std::pair<const char*, const char*>> kNouns = {
      {"answers", {"answer", ""}},
      {"builds", {"reply to a build", "replies to builds"}},
      {"reports", {"report", ""}},
      {"models", {"model", ""}},
      {"losses", {"loss", "losses"}}};
  const auto [one, many] = kNouns.at(options.what);
  options.json
      ? PrintJson(response)
      : PrintParagraph(absl::StrCat(
            options.dry_run ? "Would prune " : "Pruned ", Counted(response.pruned(), one, many),
            response.pinned() > 0 ? ", and kept " + Counted(response.pinned(), "pinned one") : "",
            "."));
  return true;
}

}  // namespace autotune::cli
