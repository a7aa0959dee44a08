// The doctor command.
#include "autotune/doctor/doctor.h"

#include <unistd.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "autotune/base/atomic_file.h"
#include "autotune/supervisor/cuda_files.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

void PrintFinding(const v1::Finding& finding) {
  const std::string head = absl::StrFormat(
      "%-6s%-17s", absl::AsciiStrToLower(v1::Finding::Verdict_Name(finding.verdict())),
      finding.check());
  const int indent = static_cast<int>(head.size());
  const int width = std::max(TerminalWidth(STDOUT_FILENO), 2 * indent);
  const Tone tone = finding.verdict() == v1::Finding::PASS   ? Tone::kGood
                    : finding.verdict() == v1::Finding::WARN ? Tone::kDoubtful
                                                             : Tone::kBad;
  Print(Wrapped(finding.detail(), indent, width).replace(0, head.size(), Painted(head, tone)));
  if (!finding.fix().empty()) Print(Wrapped(finding.fix(), indent, width));
}

}  // namespace

absl::StatusOr<bool> Doctor(const Options& options) {
  doctor::Options asked{.gpu = options.gpu};
  ASSIGN_OR_RETURN(asked.library_path, LibraryPathOf(options.library_folder));
  if (!options.budget.empty()) {
    ASSIGN_OR_RETURN(asked.budget_s, ParseSeconds(options.budget));
    if (asked.budget_s <= 0 || asked.budget_s > doctor::kLargestBudgetS) {
      return Invalid("--budget must be above 0 and at most ", doctor::kLargestBudgetS, " seconds");
    }
  }
  std::unique_ptr<AtomicFile> file;
  if (!options.out.empty()) {
    ASSIGN_OR_RETURN(file, AtomicFile::Create(options.out));
  }

  v1::DoctorReport report = doctor::Examine(asked, [&](const v1::Finding& finding) {
    options.json ? PrintJson(finding) : PrintFinding(finding);
    std::fflush(stdout);
  });
  report.set_version(AUTOTUNE_VERSION);
  if (file != nullptr) {
    file->Write(ToJson(report, JsonDefaults::kOmit) + "\n");
    RETURN_IF_ERROR(file->Commit());
  }
  const v1::Finding::Verdict worst =
      std::ranges::max(report.findings(), {}, &v1::Finding::verdict).verdict();
  if (!options.json) {
    Print(worst == v1::Finding::PASS   ? "\nPassed: tuning works on this GPU.\n"
          : worst == v1::Finding::WARN ? "\nPassed, with warnings: tuning works on this GPU.\n"
                                       : "\nFailed: tuning does not work on this GPU yet.\n");
  }
  return worst != v1::Finding::FAIL;
}

}  // namespace autotune::cli
