// A short burst runs at the boost clock. A program that keeps the GPU busy runs at whatever clock
// its kernels' power allows, and there another kernel may be the fastest.
#include <algorithm>
#include <cmath>
#include <optional>

#include "autotune/base/status.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// A shorter kernel leaves the GPU idle too often to reach its power cap.
constexpr double kShortestHeavyUs = 20;
// A run goes on in stretches of this many samples, until two in a row agree.
constexpr int kSamplesPerStretch = 10;
constexpr double kStretchS = 0.025 * kSamplesPerStretch;
constexpr double kSettledChange = 0.005;
// CUTLASS's guide to measuring gives the clock this long to settle.
constexpr double kLongestRunS = 3;
// A kernel that is this much slower than in its bursts has met the cap.
constexpr double kThrottled = 1.01;
constexpr size_t kMostRivals = 3;
constexpr double kFarthestRival = 1.1;
// Samples of one run agree far better than two runs do.
constexpr double kLeastSpread = 0.01;

double StretchSeconds(const CandidateState& state) {
  return std::max(kStretchS, kSamplesPerStretch * state.estimate.time_us / 1e6);
}

// Returns nothing if the candidate failed, or if there is no time for two stretches.
absl::StatusOr<std::optional<Estimate>> RunUntilSettled(CandidateSet& candidates,
                                                        CandidateState& state, double deadline_s) {
  const Profiler& profiler = candidates.profiler();
  const double start_s = profiler.ElapsedSeconds();
  const double stretch_s = StretchSeconds(state);
  if (start_s + 2 * stretch_s > deadline_s) return std::nullopt;
  std::optional<Estimate> last;
  for (;;) {
    ASSIGN_OR_RETURN(const std::vector<double> samples_us,
                     candidates.Sustain(state, kSamplesPerStretch));
    if (samples_us.empty()) return std::nullopt;
    Estimate now = Summarize(samples_us);
    now.spread_us = std::max(now.spread_us, kLeastSpread * now.time_us);
    if (last &&
        (std::fabs(now.time_us / last->time_us - 1) < kSettledChange ||
         profiler.ElapsedSeconds() + stretch_s > std::min(start_s + kLongestRunS, deadline_s))) {
      return now;
    }
    last = now;
  }
}

// Returns the winner and the default of a caller who sets no constraints, or fewer.
std::vector<CandidateState*> WinnerAndDefault(const std::vector<Finalist>& finalists) {
  std::vector<CandidateState*> usual;
  for (const Finalist& finalist : finalists) {
    if (finalist.state->IsUsual()) usual.push_back(finalist.state);
  }
  if (usual.empty()) return usual;
  CandidateState* const first = std::ranges::min(usual, {}, [](const CandidateState* state) {
    return state->candidate.has_heuristic_rank() ? state->candidate.heuristic_rank() : INT32_MAX;
  });
  usual.resize(1);
  if (first != usual[0]) usual.push_back(first);
  return usual;
}

// Returns the rivals that raced longest, and are near enough to gain by drawing less power.
std::vector<CandidateState*> RivalsOf(CandidateSet& candidates,
                                      const std::vector<CandidateState*>& timed) {
  std::vector<CandidateState*> rivals = candidates.Active();
  std::erase_if(rivals, [&](CandidateState* state) {
    return !state->IsUsual() || std::ranges::count(timed, state) > 0 ||
           state->estimate.time_us > kFarthestRival * timed[0]->estimate.time_us;
  });
  std::ranges::stable_sort(rivals, {}, [](const CandidateState* state) {
    return std::pair(-state->estimate.samples, state->estimate.time_us);
  });
  rivals.resize(std::min(rivals.size(), kMostRivals));
  return rivals;
}

}  // namespace

absl::StatusOr<bool> SettleUnderLoad(CandidateSet& candidates, std::vector<Finalist>& finalists,
                                     double deadline_s) {
  const std::vector<CandidateState*> pair = WinnerAndDefault(finalists);
  const auto find = [&](CandidateState* state) {
    return std::ranges::find(finalists, state, &Finalist::state);
  };
  if (!candidates.profiler().HasPowerCap() || candidates.short_race() || pair.empty() ||
      find(pair[0])->estimate.time_us < kShortestHeavyUs) {
    return true;
  }
  // Both need their turn, or neither is of use.
  double needed_s = 0;
  for (const CandidateState* state : pair) needed_s += 2 * StretchSeconds(*state);
  if (candidates.profiler().ElapsedSeconds() + needed_s > deadline_s) return true;

  std::vector<Finalist> sustained;
  double worst_slowdown = 0;
  for (CandidateState* state : pair) {
    needed_s -= 2 * StretchSeconds(*state);
    ASSIGN_OR_RETURN(const auto estimate,
                     RunUntilSettled(candidates, *state, deadline_s - needed_s));
    if (!estimate) return !state->failed;
    sustained.push_back({state, *estimate});
    worst_slowdown = std::max(worst_slowdown, estimate->time_us / find(state)->estimate.time_us);
  }
  if (worst_slowdown < kThrottled) return true;

  for (CandidateState* rival : RivalsOf(candidates, pair)) {
    ASSIGN_OR_RETURN(const auto estimate, RunUntilSettled(candidates, *rival, deadline_s));
    const bool is_finalist = find(rival) != finalists.end();
    if (rival->failed && is_finalist) return false;
    if (!estimate) continue;
    const bool wins = std::ranges::all_of(sustained, [&](const Finalist& other) {
      return BeatsBeyondNoise(*estimate, other.estimate);
    });
    if (!wins && !is_finalist) continue;
    ASSIGN_OR_RETURN(const bool passed, candidates.Check(*rival));
    if (passed) sustained.push_back({rival, *estimate});
  }
  // The finalists that had no long run are taken to suffer as much as the worst of the pair.
  for (Finalist& finalist : finalists) {
    finalist.estimate.time_us *= worst_slowdown;
    finalist.estimate.spread_us *= worst_slowdown;
  }
  for (const Finalist& finalist : sustained) {
    const auto known = find(finalist.state);
    (known != finalists.end() ? *known : finalists.emplace_back()) = finalist;
  }
  std::ranges::stable_sort(finalists, {}, [](const Finalist& f) { return f.estimate.time_us; });
  return true;
}

}  // namespace autotune
