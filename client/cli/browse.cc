// The commands that print one table: stats, jobs, list, diff and rules.

#include <unistd.h>

#include <algorithm>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/time/clock.h"
#include "autotune/problem/libraries.h"
#include "autotune/problem/search_options.h"
#include "autotune/records/jobs.h"
#include "client/cli/commands.h"
#include "client/cli/dashboard.h"
#include "client/cli/filter.h"
#include "client/cli/output.h"
#include "client/cli/progress_bar.h"
#include "client/cli/reports.h"
#include "client/run/queue_time.h"

namespace autotune::cli {

absl::StatusOr<bool> Stats(const Options& options) {
  ASSIGN_OR_RETURN(const auto stats,
                   CallAdmin<v1::StatsResponse>(options, "Stats", v1::StatsRequest()));
  options.json ? PrintJson(stats)
               : Print(RenderDashboard(stats, TerminalWidth(STDOUT_FILENO), "", WantsColour()));
  return true;
}

absl::Status AwaitJobs(const Options& options, int64_t expected,
                       const std::function<bool(const v1::JobStatus&)>& counts) {
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  ProgressBar bar;
  for (;; absl::SleepFor(absl::Milliseconds(250))) {
    ASSIGN_OR_RETURN(const auto jobs, connection->Call<v1::ListJobsResponse>(
                                          "Admin/ListJobs", v1::ListJobsRequest()));
    const int64_t left =
        std::ranges::count_if(jobs.jobs(), counts) + jobs.total() - jobs.jobs_size();
    if (left == 0) return absl::OkStatus();
    expected = std::max(expected, left);
    bar.Show(expected - left, expected, Label(jobs.jobs(0).job().problem()),
             jobs.jobs(0).progress());
  }
}

absl::StatusOr<bool> Jobs(const Options& options) {
  if (options.wait) RETURN_IF_ERROR(AwaitJobs(options, 0, [](const auto&) { return true; }));
  v1::ListJobsRequest request;
  request.set_limit(options.limit);
  ASSIGN_OR_RETURN(const auto response,
                   CallAdmin<v1::ListJobsResponse>(options, "ListJobs", request));
  Table table({{"id", Table::kNumber},
               {"problem"},
               {"for"},
               {"age", Table::kNumber},
               {"state", Table::kDetail}});
  for (const v1::JobStatus& status : response.jobs()) {
    if (options.json) PrintJson(status);
    const ResultKey key = KeyOf(status.job());
    table.Add({absl::StrCat(status.id()), Label(status.job().problem()),
               status.background() ? "background" : "a caller", AgeText(status.queued_at_unix_s()),
               status.runner().empty()
                   ? absl::StrCat("queued for ", key.library, " ", key.version)
                   : absl::StrCat("on ", status.runner(), ", ", ProgressText(status.progress()))});
  }
  if (options.json) return true;
  Print(table);
  if (response.jobs().empty()) {
    PrintParagraph("No job is running or queued.");
    return true;
  }
  ASSIGN_OR_RETURN(const auto stats,
                   CallAdmin<v1::StatsResponse>(options, "Stats", v1::StatsRequest()));
  const std::string time = run::QueueTime(stats, BudgetOf(response.jobs(0).job().search()));
  PrintParagraph(absl::StrCat(response.jobs_size(), " of ", Counted(response.total(), "job"),
                              time.empty() ? "" : ", which will take ", time, "."));
  return true;
}

absl::StatusOr<bool> List(const Options& options) {
  if (options.listed == "reports") {
    RETURN_IF_ERROR(ListReports(options));
    return true;
  }
  v1::ListAnswersRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(options));
  // A library that has no answers may be a tuner.
  if (const std::string& name = request.filter().library().name();
      options.listed.empty() && !name.empty() && !CheckLibraryName(name).ok() &&
      ListReports(options).ok())
    return true;
  v1::ListAnswersRequest::Order order = {};
  if (!v1::ListAnswersRequest::Order_Parse("BY_" + absl::AsciiStrToUpper(options.sort), &order))
    return Invalid("--sort ", Quoted(options.sort), " is no order");
  request.set_order(order);
  request.set_reverse(options.reverse);
  request.set_limit(options.limit > 0 ? options.limit : 50);
  request.set_offset(int64_t{options.page - 1} * request.limit());
  ASSIGN_OR_RETURN(const auto response,
                   CallAdmin<v1::ListAnswersResponse>(options, "ListAnswers", request));

  std::set<std::string> scopes;
  const auto scope = [](const v1::Answer& answer) {
    return absl::StrCat(answer.device(), ", with ", LibraryText(answer.library()));
  };
  for (const auto& entry : response.entries()) scopes.insert(scope(entry.answer()));
  Table table({{"id", Table::kNumber},
               {"problem"},
               {"default", Table::kNumber},
               {"tuned", Table::kNumber},
               {"gain", Table::kNumber},
               {"age", Table::kNumber},
               {"uses", Table::kNumber},
               {"algorithm", Table::kBrief},
               {"notes"}});
  Footnotes footnotes;
  for (const auto& entry : response.entries()) {
    const v1::Answer& answer = entry.answer();
    if (options.json) {
      PrintJson(absl::StrCat(R"("problem":)", ToJson(entry.problem()), R"(,"tuned_at_unix_s":")",
                             entry.tuned_at_unix_s(), R"(","uses":")", entry.uses(), "\""),
                answer);
    }
    std::vector<std::string> remarks = CaveatsOf(answer);
    if (answer.source() == v1::SOURCE_PINNED) remarks.emplace_back("It is pinned.");
    if (answer.has_error()) remarks.push_back("It has no answer: " + answer.error() + ".");
    if (scopes.size() > 1) remarks.insert(remarks.begin(), "For " + scope(answer) + ".");
    table.Add({{answer.id().substr(0, 8), Tone::kDim},
               Label(entry.problem()),
               DefaultTimeText(answer),
               TimeText(answer),
               GainCell(answer),
               AgeText(entry.tuned_at_unix_s()),
               absl::StrCat(entry.uses()),
               answer.description(),
               footnotes.Mark(remarks)});
  }
  if (options.json) return true;
  Print(table);
  if (!table.empty()) Print("\n");
  footnotes.Print();
  const int64_t pages =
      std::max<int64_t>((response.total() + request.limit() - 1) / request.limit(), 1);
  PrintParagraph(absl::StrCat(Counted(response.total(), "answer"),
                              scopes.size() == 1 ? " for " + *scopes.begin() : "", "; page ",
                              options.page, " of ", pages, "."));
  if (options.listed.empty()) RETURN_IF_ERROR(AppendReports(options));
  return true;
}

absl::StatusOr<bool> Diff(const Options& options) {
  v1::DiffRequest request;
  request.set_from(Printable(options.from));
  request.set_to(Printable(options.to));
  request.set_limit(options.limit);
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(options));
  ASSIGN_OR_RETURN(const auto diff, CallAdmin<v1::DiffResponse>(options, "Diff", request));
  if (options.json) {
    PrintJson(diff);
    return true;
  }
  Table table({{"problem"},
               {"from", Table::kNumber},
               {"to", Table::kNumber},
               {"gain", Table::kNumber},
               {"algorithm now", Table::kBrief}});
  for (const v1::DiffResponse::Change& change : diff.changes()) {
    table.Add({Label(change.problem()), FormatTime(change.from().time_us()),
               FormatTime(change.to().time_us()), SpeedupCell(change.speedup()),
               change.to().description()});
  }
  Print(table);
  PrintParagraph(absl::StrCat(
      "From ", request.from(), " to ", request.to(), ": of ",
      Counted(diff.shared(), "shared problem"), ", ", diff.faster(), " got faster and ",
      diff.slower(), " slower by over 2%",
      diff.shared() > 0
          ? ". The geometric mean speed-up is " + SpeedupText(diff.geometric_mean_speedup())
          : "",
      ".",
      diff.only_from() > 0 ? absl::StrCat(" For ", diff.only_from(),
                                          " more there is no answer under ", request.to(), ".")
                           : ""));
  return true;
}

absl::StatusOr<bool> Rules(const Options& options) {
  ASSIGN_OR_RETURN(const auto response,
                   CallAdmin<v1::ListRulesResponse>(options, "ListRules", v1::ListRulesRequest()));
  for (const v1::Rule& rule : response.rules()) options.json ? PrintJson(rule) : PrintRule(rule);
  if (response.rules().empty() && !options.json) PrintParagraph("Nothing is pinned or denied.");
  return true;
}

}  // namespace autotune::cli
