// The show command.

#include <algorithm>
#include <map>
#include <numeric>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "autotune/problem/algorithm.h"
#include "client/cli/commands.h"
#include "client/cli/filter.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

void PrintSection(const char* title, const Table& table) {
  if (table.empty()) return;
  Print(absl::StrCat("\n", title, "\n"));
  Print(table);
}

void PrintOverview(const v1::Explanation& explanation) {
  const v1::Answer& answer = explanation.answer();
  const v1::TuningResult& result = explanation.result();
  const v1::Coverage& coverage = result.coverage();
  PrintParagraph(Label(result.problem()) + ": " + answer.key());
  PrintParagraph(absl::StrCat("On ", answer.device(), ", with ", LibraryText(answer.library()),
                              answer.cache_state() == v1::CACHE_WARM ? ", warm" : ", cold",
                              " L2."));
  Print("\n");
  if (answer.has_algorithm()) {
    PrintParagraph(absl::StrCat(
        answer.source() == v1::SOURCE_PINNED ? "Pinned: " : "Winner: ", answer.description(),
        ", in ", FormatTime(answer.time_us()), " +- ", FormatTime(answer.spread_us()),
        answer.has_default_time_us()
            ? absl::StrCat(", at ", SpeedupText(answer.default_time_us() / answer.time_us()),
                           " the default's speed")
            : "",
        "."));
    if (const std::string loss = LossText(answer); !loss.empty()) {
      PrintParagraph("It is " + loss + ".");
    }
  } else {
    PrintParagraph("No winner: " + answer.error() + ".");
  }
  PrintParagraph(absl::StrCat("Coverage: ", coverage.measured(), " of ", coverage.found(),
                              " candidates measured and ", coverage.failed(), " failed, in a ",
                              coverage.effort() == v1::EFFORT_QUICK ? "quick" : "full",
                              " search of ", FormatTime(coverage.search_s() * 1e6),
                              coverage.cut_short() ? ", cut short by the budget" : "",
                              coverage.noisy() ? ", on a noisy device" : "", "."));
  PrintParagraph(absl::StrCat("Measured by ", result.tuned_by(), " at ",
                              DateText(result.tuned_at_unix_s()), ". Revision ", result.revision(),
                              result.provisional() ? " (provisional)" : "", ", id ", result.id(),
                              ". Served ", explanation.uses(), " times by this daemon."));
}

Table CandidateTable(const v1::Explanation& explanation) {
  const v1::Answer& answer = explanation.answer();
  const auto& kept = explanation.result().kept();
  double fastest_us = INFINITY;
  for (const v1::Measurement& measurement : kept)
    fastest_us = std::min(fastest_us, measurement.time_us());
  Table table({{"speed"},
               {"time", Table::kNumber},
               {"vs default", Table::kNumber},
               {"workspace", Table::kNumber},
               {"note"}});
  for (int i = 0; i < kept.size(); ++i) {
    const v1::Candidate& candidate = kept[i].candidate();
    std::string note = explanation.exclusions().at(i);
    if (note.empty() && answer.has_algorithm() &&
        AlgorithmKey(candidate.algorithm()) == AlgorithmKey(answer.algorithm()))
      note = "served";
    if (candidate.has_heuristic_rank() && kept[i].time_us() == answer.default_time_us())
      note += note.empty() ? "default" : ", default";
    table.Add(
        {Bar(fastest_us, kept[i].time_us(), 20, ' '), FormatTime(kept[i].time_us()),
         answer.has_default_time_us() ? SpeedupText(answer.default_time_us() / kept[i].time_us())
                                      : "",
         FormatBytes(WorkspaceBytes(candidate)), note},
        absl::StrCat(AlgorithmKey(candidate.algorithm()), " is ", candidate.description(),
                     candidate.nondeterministic() ? "; nondeterministic" : "",
                     candidate.reduced_precision() ? "; reduced precision" : ""));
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
  for (const auto& [cost, candidate] : by_workspace) {
    if (cost.second >= best_us) continue;
    best_us = cost.second;
    table.Add({FormatBytes(cost.first), FormatTime(best_us), AlgorithmKey(candidate->algorithm())});
  }
  return table;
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
  return ForEachSelector(options, [&](const v1::Selector& selector) -> absl::Status {
    ASSIGN_OR_RETURN(const auto explanation,
                     CallAdmin<v1::Explanation>(options, "Explain", selector));
    if (options.json) {
      PrintJson(explanation);
      return absl::OkStatus();
    }
    if (!std::exchange(first, false)) Print("\n\n");
    PrintOverview(explanation);
    PrintSection("Checked candidates", CandidateTable(explanation));
    PrintSection("Time against workspace", WorkspaceTable(explanation));
    PrintSection("Failures", FailureTable(explanation.result()));
    PrintSection("History", HistoryTable(explanation));
    if (!explanation.rules().empty()) Print("\nRules\n");
    for (const v1::Rule& rule : explanation.rules()) PrintRule(rule);
    return absl::OkStatus();
  });
}

}  // namespace autotune::cli
