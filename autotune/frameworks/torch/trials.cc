#include "autotune/frameworks/torch/trials.h"

#include <algorithm>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/frameworks/torch/tunableop.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/statistics.h"

namespace autotune::torch {
namespace {

// For a candidate that asks for more workspace on another call.
constexpr uint64_t kAmpleWorkspaceBytes = 64 << 20;

absl::StatusOr<v1::Measurement::OtherCalls> CheckOn(Profiler& profiler, v1::Candidate candidate) {
  ASSIGN_OR_RETURN(Outcome outcome, profiler.Check(candidate));
  if (!outcome.failure) return v1::Measurement::ALL_RIGHT;
  if (outcome.failure->kind() != v1::Failure::REFUSED) return v1::Measurement::SOME_WRONG;
  // A program may have the workspace that it lacked here, and must get a right result then.
  candidate.mutable_algorithm()->mutable_workspace_size()->set_value(WorkspaceBytes(candidate) +
                                                                     kAmpleWorkspaceBytes);
  ASSIGN_OR_RETURN(outcome, profiler.Check(candidate));
  return !outcome.failure || outcome.failure->kind() == v1::Failure::REFUSED
             ? v1::Measurement::SOME_REFUSED
             : v1::Measurement::SOME_WRONG;
}

}  // namespace

absl::Status CheckOtherCalls(const Problem& problem, const ProfileOn& profile,
                             v1::TuningResult& result) {
  if (CallsOf(problem.matmul(), kNewestKnown).empty()) return absl::OkStatus();
  std::vector<std::pair<v1::Measurement*, v1::Measurement::OtherCalls>> faster;
  for (v1::Measurement& kept : *result.mutable_kept()) {
    if (std::ranges::any_of(result.plain_calls(), [&](const v1::PlainCall& call) {
          return BeatsBeyondNoise(EstimateOf(kept), EstimateOf(call));
        })) {
      faster.emplace_back(&kept, v1::Measurement::ALL_RIGHT);
    }
  }
  if (faster.empty()) return absl::OkStatus();
  for (const Problem& other : OtherCallsOf(problem)) {
    RETURN_IF_ERROR(profile(other, [&](Profiler& profiler) -> absl::Status {
      for (auto& [kept, worst] : faster) {
        if (worst == v1::Measurement::SOME_WRONG) continue;
        ASSIGN_OR_RETURN(const auto verdict, CheckOn(profiler, kept->candidate()));
        worst = std::max(worst, verdict);
      }
      return absl::OkStatus();
    }));
  }
  for (const auto& [kept, worst] : faster) kept->set_other_calls(worst);
  return absl::OkStatus();
}

}  // namespace autotune::torch
