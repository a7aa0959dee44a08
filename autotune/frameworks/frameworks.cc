#include "autotune/frameworks/frameworks.h"

#include <algorithm>
#include <array>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/torch/trials.h"
#include "autotune/frameworks/triton/configs.h"
#include "autotune/frameworks/xla/reports.h"
#include "autotune/records/records.h"

namespace autotune::frameworks {
namespace {

// One kind of v1::ForeignResult, with the functions that check and describe its value.
struct ForeignKind {
  absl::string_view name;
  absl::string_view tuner;
  absl::Status (*check)(const v1::ForeignResult&);
  void (*summarize)(const v1::ForeignResult&, v1::ReportSummary&);
};

constexpr auto kForeignKinds = std::to_array<ForeignKind>({
    {xla::kCallKind, "xla", xla::CheckReport, xla::Summarize},
    {xla::kFusionKind, "xla", xla::CheckReport, xla::Summarize},
    {xla::kProgramKind, "xla", xla::CheckProgram, xla::Summarize},
    {triton::kTriton, triton::kTriton, triton::CheckConfig, triton::Summarize},
    {triton::kInductor, triton::kInductor, triton::CheckConfig, triton::Summarize},
    {triton::kMaxAutotune, triton::kMaxAutotune, triton::CheckConfig, triton::Summarize},
    {triton::kHelion, triton::kHelion, triton::CheckConfig, triton::Summarize},
});

// Returns null for a kind of a later release.
const ForeignKind* KindOf(const v1::ForeignResult& foreign) {
  const absl::string_view name = foreign.kind();
  const auto* kind = std::ranges::find(kForeignKinds, name, &ForeignKind::name);
  return kind != kForeignKinds.end() ? kind : nullptr;
}

}  // namespace

absl::Status FromExport(v1::Record& record) {
  if (record.has_report() || record.has_foreign_config()) {
    RETURN_IF_ERROR(CheckChecksum(record));
    v1::ForeignResult foreign = record.has_report() ? xla::ToForeign(record.report())
                                                    : triton::ToForeign(record.foreign_config());
    if (record.has_foreign_config())
      RETURN_IF_ERROR(triton::CheckKey(record.foreign_config().key()));
    *record.mutable_foreign() = std::move(foreign);
    record.clear_checksum();
  }
  // Validate would copy the record to check this, and it is sealed again when it is stored.
  if (!record.checksum().empty() && IsIntact(record)) record.clear_checksum();
  RETURN_IF_ERROR(Validate(record));
  if (!record.has_foreign() || record.foreign().has_withdrawal()) return absl::OkStatus();
  const ForeignKind* kind = KindOf(record.foreign());
  return kind != nullptr ? kind->check(record.foreign())
                         : Invalid("this release knows no report of the kind ",
                                   Quoted(record.foreign().kind()));
}

void ToExport(v1::Record& record) {
  const std::string& kind = record.foreign().kind();
  if (kind == xla::kCallKind || kind == xla::kFusionKind) {
    v1::XlaReport report = xla::ToReport(record.foreign());
    *record.mutable_report() = std::move(report);
  } else if (triton::IsTuner(kind)) {
    v1::KernelConfig config = triton::ToConfig(record.foreign());
    *record.mutable_foreign_config() = std::move(config);
  }
}

std::string TunerOf(const v1::ForeignResult& foreign) {
  const ForeignKind* kind = KindOf(foreign);
  return kind != nullptr ? std::string(kind->tuner) : foreign.kind();
}

std::vector<std::string> Tuners() {
  std::vector<std::string> tuners;
  for (const ForeignKind& kind : kForeignKinds) {
    if (tuners.empty() || tuners.back() != kind.tuner) tuners.emplace_back(kind.tuner);
  }
  return tuners;
}

v1::ReportSummary SummaryOf(const v1::ForeignResult& foreign) {
  v1::ReportSummary summary;
  summary.set_id(IdOf(foreign));
  summary.mutable_tuner()->set_name(TunerOf(foreign));
  summary.set_device(foreign.scope());
  summary.set_reported_by(foreign.reported_by());
  summary.set_reported_at_unix_s(foreign.reported_at_unix_s());
  if (foreign.has_withdrawal()) summary.set_denied(foreign.withdrawal().why());
  if (const ForeignKind* kind = KindOf(foreign)) kind->summarize(foreign, summary);
  return summary;
}

absl::Status AddTrials(const Problem& problem, const ProfileOn& profile, v1::TuningResult& result) {
  return torch::CheckOtherCalls(problem, profile, result);
}

}  // namespace autotune::frameworks
