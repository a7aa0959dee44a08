// The show command.

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "autotune/problem/algorithm.h"
#include "client/cli/commands.h"
#include "client/cli/filter.h"
#include "client/cli/knobs.h"
#include "client/cli/output.h"
#include "client/cli/reports.h"
#include "client/formats/spelling.h"

namespace autotune::cli {
namespace {

void PrintSection(const char* title, const Table& table) {
  if (table.empty()) return;
  Print("\n");
  PrintParagraph(title, Tone::kBold);
  Print(table);
}

void PrintProblem(const v1::Explanation& explanation) {
  const v1::Answer& answer = explanation.answer();
  const absl::StatusOr<Problem> problem = Problem::Create(explanation.result().problem());
  const std::string flags = problem.ok() ? FlagsOf(*problem) : "";
  const std::string shape = !flags.empty() ? flags
                            : problem.ok() ? problem->Summary()
                                           : answer.key();
  const std::string& name = explanation.result().problem().name();
  PrintParagraph(name.empty() ? shape : absl::StrCat(name, ": ", shape), Tone::kBold);
  PrintParagraph(absl::StrCat(
      "On ", answer.device(), ", with ", LibraryText(answer.library()),
      answer.cache_state() == v1::CACHE_WARM ? " and a warm" : " and a cold", " L2 cache."));
}

void PrintWinner(const v1::Answer& answer) {
  if (!answer.has_algorithm())
    return PrintParagraph("No winner: " + answer.error() + ".", Tone::kBad);
  PrintParagraph(absl::StrCat(
      answer.source() == v1::SOURCE_PINNED ? "The pinned algorithm takes " : "The winner takes ",
      FormatTime(answer.time_us()), " +- ", FormatTime(answer.spread_us()), ".",
      answer.has_default_time_us() ? absl::StrCat(" The default takes ", DefaultTimeText(answer),
                                                  ", so the gain is ", GainCell(answer).text, ".")
                                   : ""));
  if (const std::string loss = LossText(answer); !loss.empty())
    PrintParagraph("It is " + loss + ".", Tone::kDoubtful);
  Table knobs({{"setting"}, {"meaning", Table::kDetail}});
  for (const auto& [knob, meaning] : KnobsInWords(answer.description())) knobs.Add({knob, meaning});
  if (knobs.empty()) knobs.Add({answer.description()});
  Print("\n");
  Print(knobs);
}

void PrintOrigin(const v1::Explanation& explanation) {
  const v1::TuningResult& result = explanation.result();
  const v1::Coverage& coverage = result.coverage();
  PrintParagraph(absl::StrCat(
      "A ",
      coverage.short_race()                   ? "short race"
      : coverage.effort() == v1::EFFORT_QUICK ? "quick search"
                                              : "full search",
      " of ", FormatTime(coverage.search_s() * 1e6), " measured ", coverage.measured(), " of ",
      Counted(coverage.found(), "candidate"), ", and ", coverage.failed(), " failed.",
      coverage.listing_incomplete() ? " Some could not be listed."
      : coverage.cut_short()        ? " The budget cut it short."
      : coverage.stopped_early()
          ? " It stopped early, with nothing more to gain. A budget above 60 s goes on."
          : "",
      coverage.noisy() ? " Its times are noisy, so the default is served." : ""));
  PrintParagraph(absl::StrCat("It was measured by ", result.tuned_by(), " at ",
                              DateText(result.tuned_at_unix_s()), ". This is revision ",
                              result.revision(), result.provisional() ? " (provisional)" : "",
                              ", with the id ", result.id(), ". It has been served ",
                              Counted(explanation.uses(), "time"), "."));
  PrintParagraph(
      absl::StrCat(result.problem().has_matmul() ? "Its key, in the library's column-major terms: "
                                                 : "Its key: ",
                   explanation.answer().key()),
      Tone::kDim);
}

// Lists the candidates, fastest first.
Table CandidateTable(const v1::Explanation& explanation) {
  const v1::Answer& answer = explanation.answer();
  const auto is_served = [&](const v1::Measurement& each) {
    return answer.has_algorithm() &&
           AlgorithmKey(each.candidate().algorithm()) == AlgorithmKey(answer.algorithm());
  };
  // Each row comes with the reason why it cannot be served, if there is one.
  std::vector<std::pair<v1::Measurement, std::string>> rows;
  rows.reserve(explanation.result().kept_size());
  for (int i = 0; i < explanation.result().kept_size(); ++i)
    rows.emplace_back(explanation.result().kept(i), explanation.exclusions().at(i));
  // A pin outlives a retuning that no longer keeps its algorithm.
  for (const v1::Rule& rule : explanation.rules()) {
    if (rule.has_measurement() && is_served(rule.measurement()) &&
        std::ranges::none_of(explanation.result().kept(), is_served)) {
      rows.emplace_back(rule.measurement(), "");
    }
  }
  std::ranges::stable_sort(rows, {}, [](const auto& row) { return row.first.time_us(); });
  Table table({{"speed"},
               {"time", Table::kNumber},
               {"gain", Table::kNumber},
               {"workspace", Table::kExtra},
               {"--algorithm", Table::kNumber},
               {"description", Table::kBrief},
               {"note"}});
  for (const auto& [kept, exclusion] : rows) {
    const v1::Candidate& candidate = kept.candidate();
    std::vector<std::string> notes;
    if (is_served(kept))
      notes.emplace_back(answer.source() == v1::SOURCE_PINNED ? "pinned" : "winner");
    if (candidate.has_heuristic_rank() && kept.time_us() == answer.default_time_us())
      notes.emplace_back("default");
    if (!exclusion.empty()) notes.push_back(exclusion);
    if (exclusion.empty() && candidate.nondeterministic()) notes.emplace_back("nondeterministic");
    if (exclusion.empty() && candidate.reduced_precision()) notes.emplace_back("reduced precision");
    if (kept.includes_launch()) notes.emplace_back("timed with its launch");
    table.Add({{Bar(rows[0].first.time_us(), kept.time_us(), 12, ' '),
                is_served(kept) ? Tone::kGood : Tone::kDim},
               FormatTime(kept.time_us()),
               SpeedupCell(answer.default_time_us() / kept.time_us()),
               FormatBytes(WorkspaceBytes(candidate)),
               AlgorithmKey(candidate.algorithm()),
               candidate.description(),
               absl::StrJoin(notes, ", ")});
  }
  return table;
}

// Each row is the fastest that fits its workspace.
Table WorkspaceTable(const v1::Explanation& explanation) {
  std::multimap<std::pair<uint64_t, double>, const v1::Candidate*> by_workspace;
  for (int i = 0; i < explanation.result().kept_size(); ++i) {
    const v1::Measurement& kept = explanation.result().kept(i);
    if (explanation.exclusions(i).empty())
      by_workspace.insert({{WorkspaceBytes(kept.candidate()), kept.time_us()}, &kept.candidate()});
  }
  Table table({{"workspace", Table::kNumber}, {"time", Table::kNumber}, {"algorithm"}});
  double best_us = INFINITY;
  int steps = 0;
  for (const auto& [cost, candidate] : by_workspace) {
    if (cost.second >= best_us) continue;
    best_us = cost.second;
    ++steps;
    table.Add({FormatBytes(cost.first), FormatTime(best_us), AlgorithmKey(candidate->algorithm())});
  }
  return steps > 1 ? table : Table({});
}

Table FailureTable(const v1::TuningResult& result) {
  std::map<v1::Failure::Kind, std::vector<const v1::Failure*>> by_kind;
  for (const v1::Failure& failure : result.failures()) by_kind[failure.kind()].push_back(&failure);
  Table table({{"kind"}, {"count", Table::kNumber}, {"the first", Table::kDetail}});
  for (const auto& [kind, failures] : by_kind) {
    table.Add(
        {absl::StrReplaceAll(absl::AsciiStrToLower(v1::Failure::Kind_Name(kind)), {{"_", " "}}),
         absl::StrCat(failures.size()),
         absl::StrCat(AlgorithmKey(failures[0]->algorithm()), " ", failures[0]->reason())});
  }
  return table;
}

Table HistoryTable(const v1::Explanation& explanation) {
  Table table({{"revision", Table::kNumber},
               {"measured at"},
               {"by"},
               {"time", Table::kNumber},
               {"best", Table::kDetail}});
  for (const v1::TuningResult& earlier : explanation.history()) {
    table.Add(
        {absl::StrCat(earlier.revision()), DateText(earlier.tuned_at_unix_s()), earlier.tuned_by(),
         FormatTime(earlier.kept(0).time_us()), earlier.kept(0).candidate().description()},
        earlier.provisional() ? "never confirmed by the cluster" : "");
  }
  return table;
}

}  // namespace

absl::StatusOr<bool> Show(const Options& options) {
  bool first = true;
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  const auto show = [&](const v1::Selector& selector) -> absl::Status {
    ASSIGN_OR_RETURN(const auto explanation,
                     connection->Call<v1::Explanation>("Admin/Explain", selector));
    if (options.json) {
      PrintJson(explanation);
      return absl::OkStatus();
    }
    if (!std::exchange(first, false)) Print("\n\n");
    PrintProblem(explanation);
    Print("\n");
    PrintWinner(explanation.answer());
    PrintSection("Checked candidates", CandidateTable(explanation));
    PrintSection("Time against workspace", WorkspaceTable(explanation));
    PrintSection("Failures", FailureTable(explanation.result()));
    PrintSection("History", HistoryTable(explanation));
    if (!explanation.rules().empty()) Print("\n" + Painted("Rules", Tone::kBold) + "\n");
    for (const v1::Rule& rule : explanation.rules()) PrintRule(rule);
    Print("\n");
    PrintOrigin(explanation);
    return absl::OkStatus();
  };
  const auto show_all = [&](const std::vector<v1::Selector>& batch) {
    std::vector<absl::Status> outcomes;
    for (const v1::Selector& selector : batch) {
      const bool stop = !outcomes.empty() && ConcernsEveryProblem(outcomes.back());
      outcomes.push_back(stop ? outcomes.back() : show(selector));
    }
    return outcomes;
  };
  return ForEachSelector(options, Namesakes::kEach, show_all,
                         std::bind_front(ShowReports, std::cref(options)));
}

}  // namespace autotune::cli
