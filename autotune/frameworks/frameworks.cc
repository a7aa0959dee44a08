#include "autotune/frameworks/frameworks.h"

#include <algorithm>
#include <array>

#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/torch/trials.h"
#include "autotune/frameworks/xla/reports.h"
#include "autotune/records/records.h"

namespace autotune::frameworks {
namespace {

// One kind of v1::ForeignResult, with the function that checks its value.
struct ForeignKind {
  absl::string_view name;
  absl::Status (*check)(const v1::ForeignResult&);
};

constexpr auto kForeignKinds = std::to_array<ForeignKind>({
    {xla::kCallKind, xla::CheckReport},
    {xla::kFusionKind, xla::CheckReport},
    {xla::kProgramKind, xla::CheckProgram},
});

}  // namespace

absl::Status FromExport(v1::Record& record) {
  if (record.has_report()) {
    RETURN_IF_ERROR(CheckChecksum(record));
    v1::ForeignResult foreign = xla::ToForeign(record.report());
    *record.mutable_foreign() = std::move(foreign);
    record.clear_checksum();
  }
  RETURN_IF_ERROR(Validate(record));
  if (!record.has_foreign() || record.foreign().has_withdrawal()) return absl::OkStatus();
  const absl::string_view name = record.foreign().kind();
  const auto* kind = std::ranges::find(kForeignKinds, name, &ForeignKind::name);
  return kind != kForeignKinds.end()
             ? kind->check(record.foreign())
             : Invalid("this release knows no report of the kind ", Quoted(name));
}

void ToExport(v1::Record& record) {
  if (record.foreign().kind() != xla::kCallKind && record.foreign().kind() != xla::kFusionKind)
    return;
  v1::XlaReport report = xla::ToReport(record.foreign());
  *record.mutable_report() = std::move(report);
}

absl::Status AddTrials(const Problem& problem, const ProfileOn& profile, v1::TuningResult& result) {
  return torch::CheckOtherCalls(problem, profile, result);
}

}  // namespace autotune::frameworks
