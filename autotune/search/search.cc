#include "autotune/search/search.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// The share of the budget by which the race ends.
constexpr double kRaceShare = 0.9;
// The last samples may take this much more.
constexpr double kOverrunShare = 0.1;
// However small the budget, it may take this long to start a worker and find one good candidate.
constexpr double kGraceS = 60;

absl::StatusOr<std::vector<Finalist>> RaceAndSettle(CandidateSet& candidates, double budget_s) {
  // The screen's samples were taken far apart, and the library's list got the coolest device.
  candidates.EndScreen();
  // Each repeat follows a failure, which leaves one candidate fewer.
  for (;;) {
    candidates.SetPhase(v1::Progress::RACING);
    ASSIGN_OR_RETURN(std::vector<CandidateState*> winners, Race(candidates, kRaceShare * budget_s));
    if (winners.empty()) return std::vector<Finalist>();
    ASSIGN_OR_RETURN(const std::vector<CandidateState*> shortlist,
                     Shortlist(candidates, winners, budget_s));
    if (shortlist.empty()) continue;
    candidates.SetPhase(v1::Progress::SETTLING);
    const double last_s =
        std::max(budget_s, candidates.profiler().ElapsedSeconds()) + kOverrunShare * budget_s;
    ASSIGN_OR_RETURN(std::vector<Finalist> finalists,
                     Settle(candidates, shortlist, winners, budget_s, last_s));
    if (finalists.size() < shortlist.size()) continue;
    ASSIGN_OR_RETURN(const bool settled, SettleUnderLoad(candidates, finalists, last_s));
    if (settled) return finalists;
  }
}

v1::Measurement MeasurementOf(const Finalist& finalist) {
  v1::Measurement measurement;
  *measurement.mutable_candidate() = finalist.state->candidate;
  measurement.set_time_us(finalist.estimate.time_us);
  measurement.set_spread_us(finalist.estimate.spread_us);
  measurement.set_samples(finalist.estimate.samples);
  if (finalist.state->includes_launch) measurement.set_includes_launch(true);
  return measurement;
}

// The suggestions are listed before any other candidate.
bool IsPastSuggestions(CandidateSet& candidates) {
  const auto suggested = [](const CandidateState& state) {
    return state.candidate.has_heuristic_rank();
  };
  return !candidates.short_race() && !std::ranges::all_of(candidates.states(), suggested) &&
         std::ranges::all_of(candidates.states(), [&](const CandidateState& state) {
           return !suggested(state) || state.failed || state.Measured();
         });
}

bool HasFastestSuggestion(CandidateSet& candidates, const std::vector<Finalist>& finalists) {
  const auto is_kept = [&](const CandidateState& state) {
    return std::ranges::count(finalists, &state, &Finalist::state) > 0;
  };
  double kept_us = INFINITY;
  double others_us = INFINITY;
  for (const CandidateState& state : candidates.states()) {
    if (!state.candidate.has_heuristic_rank() || state.failed) continue;
    if (!state.Measured()) return false;
    double& least_us = is_kept(state) ? kept_us : others_us;
    least_us = std::min(least_us, state.estimate.time_us);
  }
  return !candidates.short_race() && kept_us <= others_us;
}

}  // namespace

absl::StatusOr<v1::TuningResult> Search(Profiler& profiler, const v1::SearchOptions& options,
                                        const ProgressCallback& on_progress, Order order) {
  const double budget_s = BudgetOf(options);
  CandidateSet candidates(profiler, budget_s, options.short_race(), on_progress);
  candidates.SetPhase(v1::Progress::SCREENING);
  // It lasts through the race, which thus does not wait for a last ranking.
  CandidateQueue queue(candidates, options, order, kScreenShare * budget_s);
  // A caller who grants more than the usual time wants it used.
  const ScreenLimits limits{kScreenShare * budget_s, kGraceS, budget_s <= kDefaultBudgetS};
  ASSIGN_OR_RETURN(const ScreenEnd end, Screen(candidates, queue, limits));
  ASSIGN_OR_RETURN(const std::vector<Finalist> finalists, RaceAndSettle(candidates, budget_s));

  v1::TuningResult result;
  for (const Finalist& finalist : finalists) *result.add_kept() = MeasurementOf(finalist);
  result.mutable_failures()->Assign(candidates.failures().begin(), candidates.failures().end());
  v1::Coverage& coverage = *result.mutable_coverage();
  coverage.set_found(static_cast<int>(candidates.states().size()));
  coverage.set_measured(
      static_cast<int>(std::ranges::count_if(candidates.states(), &CandidateState::Measured)));
  coverage.set_failed(candidates.failed());
  coverage.set_cut_short(end.cut_short);
  if (end.listing_incomplete) coverage.set_listing_incomplete(true);
  if (end.stopped_early) coverage.set_stopped_early(true);
  if (end.cut_short && IsPastSuggestions(candidates)) coverage.set_past_suggestions(true);
  if (HasFastestSuggestion(candidates, finalists)) coverage.set_kept_fastest_suggestion(true);
  if (end.strictest_alignment_bytes > 0) {
    coverage.set_strictest_alignment_bytes(end.strictest_alignment_bytes);
  }
  coverage.set_effort(EffortOf(options));
  if (options.short_race()) coverage.set_short_race(true);
  coverage.set_budget_s(budget_s);
  coverage.set_search_s(profiler.ElapsedSeconds() + profiler.LostSeconds());
  coverage.set_noisy(candidates.noisy());
  return result;
}

}  // namespace autotune
