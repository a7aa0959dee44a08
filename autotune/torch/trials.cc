#include "autotune/torch/trials.h"

#include <algorithm>
#include <set>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/statistics.h"
#include "autotune/torch/tunableop.h"

namespace autotune::torch {
namespace {

constexpr int kRounds = 8;
constexpr int kRunsPerRound = 4;
// No round after the first begins later than this share of the search's budget.
constexpr double kTimingShare = 0.05;
// For a candidate that asks for more workspace on another call.
constexpr uint64_t kAmpleWorkspaceBytes = 64 << 20;

// The device may be slower or faster than during the search, so the winner takes turns with the
// plain call, and gives the scale.
absl::Status TimePlainCall(Profiler& profiler, v1::PlainCall::Route route,
                           v1::TuningResult& result) {
  const v1::Measurement& winner = result.kept(0);
  v1::Candidate plain;
  *plain.mutable_algorithm() = PlainAlgorithm(route);
  const std::array<const v1::Candidate*, 2> both = {&winner.candidate(), &plain};
  std::array<std::vector<double>, 2> samples_us;
  for (const v1::Candidate* candidate : both) {
    ASSIGN_OR_RETURN(const Outcome outcome, profiler.TimeOne(*candidate, 0));
    if (outcome.failure) return absl::OkStatus();
  }
  const double end_s = profiler.ElapsedSeconds() + kTimingShare * result.coverage().budget_s();
  for (int round = 0; round == 0 || (round < kRounds && profiler.ElapsedSeconds() < end_s);
       ++round) {
    for (const int which : {round % 2, 1 - round % 2}) {
      ASSIGN_OR_RETURN(const Outcome outcome,
                       profiler.TimeOne(*both.at(which), kRunsPerRound, wire::BACK_TO_BACK));
      // A time that includes the host's would make any algorithm look like a gain.
      if (outcome.failure || (outcome.includes_launch && &plain == both.at(which)))
        return absl::OkStatus();
      std::ranges::copy(outcome.samples_us, std::back_inserter(samples_us.at(which)));
    }
  }
  const double scale = winner.time_us() / Summarize(samples_us[0]).time_us;
  const Estimate estimate = Summarize(samples_us[1]);
  v1::PlainCall& call = *result.add_plain_calls();
  call.set_route(route);
  call.set_time_us(scale * estimate.time_us);
  call.set_spread_us(scale * estimate.spread_us);
  call.set_samples(estimate.samples);
  return absl::OkStatus();
}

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

absl::Status AddTrials(const Problem& problem, const ProfileOn& profile, v1::TuningResult& result) {
  if (!problem.is_matmul() || result.kept().empty()) return absl::OkStatus();
  std::set<v1::PlainCall::Route> routes;
  for (const Call& call : CallsOf(problem.matmul(), kNewestKnown)) routes.insert(call.route);
  if (routes.empty()) return absl::OkStatus();
  RETURN_IF_ERROR(profile(problem, [&](Profiler& profiler) {
    for (const auto route : routes) RETURN_IF_ERROR(TimePlainCall(profiler, route, result));
    return absl::OkStatus();
  }));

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
