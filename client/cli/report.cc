// The report command.
#include <algorithm>

#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/cli/report_page.h"
#include "client/run/config_relay.h"

namespace autotune::cli {
namespace {

void PrintGain(const v1::ModelGain& gain, int most_calls) {
  PrintParagraph(absl::StrCat(gain.model(), " on ", PlatformText(gain)), Tone::kBold);
  PrintParagraph(GainText(gain));
  Table table({{"call"},
               {"count", Table::kNumber},
               {"default", Table::kNumber},
               {"tuned", Table::kNumber},
               {"gain", Table::kNumber},
               {"saves", Table::kNumber},
               {"note", Table::kDetail}});
  for (int i = 0; i < std::min(most_calls, gain.calls_size()); ++i) {
    const v1::ModelGain::Call& call = gain.calls(i);
    const std::string label = call.name().empty() ? call.summary() : call.name();
    const double saved_us =
        static_cast<double>(call.count()) * (call.default_time_us() - call.time_us());
    if (!call.has_time_us()) {
      table.Add(
          {label, absl::StrCat(call.count()), "", "", "", "", {call.note(), Tone::kDoubtful}});
      continue;
    }
    table.Add({label, absl::StrCat(call.count()), FormatTime(call.default_time_us()),
               FormatTime(call.time_us()), SpeedupCell(call.default_time_us() / call.time_us()),
               saved_us > 0 ? FormatTime(saved_us) : ""});
  }
  Print("\n");
  Print(table);
  if (gain.calls_size() > most_calls)
    PrintParagraph(
        absl::StrCat("... and ", gain.calls_size() - most_calls, " more; --limit shows them"));
  for (int i = 0; i < std::min(most_calls, gain.slowdowns_size()); ++i)
    PrintParagraph("Slower: " + SlowdownText(gain.slowdowns(i)), Tone::kDoubtful);
  if (gain.slowdowns_size() > most_calls)
    PrintParagraph(
        absl::StrCat("... and ", gain.slowdowns_size() - most_calls, " more got slower"));
  for (const v1::SharedTunings& shared : gain.shared())
    PrintParagraph("Unchecked, from " + run::SharedText(shared) + ".");
  for (const std::string& remark : gain.not_covered()) PrintParagraph("Not covered: " + remark);
  Print("\n");
}

}  // namespace

absl::StatusOr<bool> ReportGains(const Options& options) {
  v1::ReportRequest request;
  ASSIGN_OR_RETURN(*request.mutable_target(), TargetOf(options));
  ASSIGN_OR_RETURN(*request.mutable_constraints(), ConstraintsOf(options));
  for (const std::string& name : options.models) request.add_models(Printable(name));
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  std::vector<v1::ModelGain> gains;
  RETURN_IF_ERROR(connection->Stream<v1::ModelGain>(
      "Admin/Report", request, [&](const v1::ModelGain& gain) { gains.push_back(gain); }));
  if (gains.empty())
    Complain("The daemon knows no model yet. `tune model` and `run` tell it of one.");
  std::ranges::stable_sort(gains, std::greater(), &v1::ModelGain::speedup);
  std::vector<v1::ModelGain> labelled = gains;
  std::ranges::for_each(labelled, TellCallsApart);
  if (!options.out.empty()) RETURN_IF_ERROR(WriteOut(options.out, ReportPage(labelled)));
  if (options.out == "-" || gains.empty()) return true;
  for (const v1::ModelGain& gain : options.json ? gains : labelled)
    options.json ? PrintJson(gain) : PrintGain(gain, options.limit > 0 ? options.limit : 10);
  if (!options.json) PrintParagraph(kKernelTimesCaveat);
  return true;
}

}  // namespace autotune::cli
