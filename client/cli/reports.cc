#include "client/cli/reports.h"

#include <algorithm>
#include <set>

#include "client/cli/filter.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

constexpr int kReportsPerPage = 50;

absl::StatusOr<v1::ListReportsResponse> PageOfReports(const Options& options) {
  v1::ListReportsRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(options));
  request.set_limit(options.limit > 0 ? options.limit : kReportsPerPage);
  request.set_offset(int64_t{options.page - 1} * request.limit());
  return CallAdmin<v1::ListReportsResponse>(options, "ListReports", request);
}

void PrintReports(const v1::ListReportsResponse& response, const Options& options) {
  std::set<std::string> devices;
  for (const v1::ReportSummary& report : response.reports()) devices.insert(report.device());
  Table table({{"id", Table::kNumber},
               {"tuner"},
               {"kernel"},
               {"time", Table::kNumber},
               {"age", Table::kNumber},
               {"pick", Table::kBrief},
               {"notes"}});
  Footnotes footnotes;
  for (const v1::ReportSummary& report : response.reports()) {
    std::vector<std::string> remarks;
    if (devices.size() > 1) remarks.push_back("For " + report.device() + ".");
    if (report.has_denied()) remarks.push_back("It is denied: " + report.denied());
    table.Add({{report.id().substr(0, 8), Tone::kDim},
               LibraryText(report.tuner()),
               Truncate(Printable(report.name()), 40),
               report.has_time_us() ? FormatTime(report.time_us()) : "",
               AgeText(report.reported_at_unix_s()),
               report.description(),
               footnotes.Mark(remarks)});
  }
  Print(table);
  if (!table.empty()) Print("\n");
  footnotes.Print();
  const int limit = options.limit > 0 ? options.limit : kReportsPerPage;
  PrintParagraph(absl::StrCat(
      Counted(response.total(), "report"), devices.size() == 1 ? " for " + *devices.begin() : "",
      "; page ", options.page, " of ", std::max<int64_t>((response.total() + limit - 1) / limit, 1),
      ". A report is another tuner's result, which autotuned has not checked."));
}

void PrintReport(const v1::ReportSummary& report) {
  PrintParagraph(report.name().empty() ? report.id() : report.name(), Tone::kBold);
  PrintParagraph(absl::StrCat("On ", report.device(), ", with ", LibraryText(report.tuner()), "."));
  Print("\n");
  if (report.has_denied()) {
    return PrintParagraph(absl::StrCat("Report ", report.id(), " was denied on ",
                                       DateText(report.reported_at_unix_s()), ": ",
                                       report.denied()));
  }
  PrintParagraph("The pick is " + report.description() + ".");
  if (report.has_time_us())
    PrintParagraph("The tuner timed it at " + FormatTime(report.time_us()) + ".");
  if (report.has_tuning_time_s())
    PrintParagraph("Taking it saves " + FormatTime(1e6 * report.tuning_time_s()) + " of tuning.");
  Print("\n");
  PrintParagraph(absl::StrCat("Report ", report.id(), " was pushed",
                              report.reported_by().empty() ? "" : " by " + report.reported_by(),
                              " on ", DateText(report.reported_at_unix_s()), "."));
  PrintParagraph("It is another tuner's result, which autotuned has neither timed nor checked.",
                 Tone::kDoubtful);
}

}  // namespace

absl::Status ListReports(const Options& options) {
  if (options.sort != "key" || options.reverse)
    return Invalid("reports are listed with the newest first, and take no --sort or --reverse");
  ASSIGN_OR_RETURN(const v1::ListReportsResponse response, PageOfReports(options));
  if (!options.json) PrintReports(response, options);
  for (const v1::ReportSummary& report : response.reports()) {
    if (options.json) PrintJson(report);
  }
  return absl::OkStatus();
}

absl::Status AppendReports(const Options& options) {
  const absl::StatusOr<v1::ListReportsResponse> response = PageOfReports(options);
  if (absl::IsInvalidArgument(response.status()) || absl::IsUnimplemented(response.status()))
    return absl::OkStatus();
  RETURN_IF_ERROR(response.status());
  if (response->reports().empty()) return absl::OkStatus();
  Print("\n");
  PrintReports(*response, options);
  return absl::OkStatus();
}

absl::StatusOr<bool> ShowReports(const Options& options, const std::string& word, bool is_id) {
  v1::ListReportsRequest request;
  request.set_limit(10'000);
  request.mutable_filter()->set_device(Printable(options.device));
  is_id ? request.set_id(word) : request.mutable_filter()->set_name(Printable(word));
  const auto response = CallAdmin<v1::ListReportsResponse>(options, "ListReports", request);
  if (absl::IsUnimplemented(response.status())) return false;
  RETURN_IF_ERROR(response.status());
  for (const v1::ReportSummary& report : response->reports()) {
    if (!options.json && &report != &response->reports(0)) Print("\n\n");
    options.json ? PrintJson(report) : PrintReport(report);
  }
  return !response->reports().empty();
}

}  // namespace autotune::cli
