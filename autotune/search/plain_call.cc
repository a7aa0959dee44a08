#include "autotune/search/plain_call.h"

#include <algorithm>
#include <array>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/statistics.h"

namespace autotune {
namespace {

constexpr int kTimingRounds = 8;
constexpr int kRunsPerRound = 4;
// No round after the first begins later than this share of the search's budget.
constexpr double kTimingShare = 0.05;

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
  for (int round = 0; round == 0 || (round < kTimingRounds && profiler.ElapsedSeconds() < end_s);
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

}  // namespace

absl::Status TimePlainCalls(const Problem& problem, const ProfileOn& profile,
                            v1::TuningResult& result) {
  const bool classic = IsClassicGemm(problem.matmul());
  return profile(problem, [&](Profiler& profiler) {
    if (classic) RETURN_IF_ERROR(TimePlainCall(profiler, v1::PlainCall::CUBLAS, result));
    // Frameworks send a product that is added to a matrix through either library.
    if (classic && !problem.matmul().accumulate()) return absl::OkStatus();
    return TimePlainCall(profiler, v1::PlainCall::CUBLASLT, result);
  });
}

}  // namespace autotune
