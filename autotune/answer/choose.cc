#include "autotune/answer/choose.h"

#include "autotune/problem/search_options.h"
#include "autotune/problem/statistics.h"

namespace autotune {
namespace {

// Keeps in `earliest` whichever of the two comes first in the library's own list.
void KeepEarlier(const v1::Measurement*& earliest, const v1::Measurement& other) {
  const v1::Candidate& candidate = other.candidate();
  if (candidate.has_heuristic_rank() &&
      (earliest == nullptr ||
       candidate.heuristic_rank() < earliest->candidate().heuristic_rank())) {
    earliest = &other;
  }
}

}  // namespace

Choice Choose(const v1::TuningResult& result,
              const std::function<bool(const v1::Candidate&)>& admitted) {
  Choice choice;
  for (const v1::Measurement& measurement : result.kept()) {
    KeepEarlier(choice.first_pick, measurement);
    if (!admitted(measurement.candidate())) continue;
    if (choice.winner == nullptr) choice.winner = &measurement;
    KeepEarlier(choice.library_default, measurement);
  }
  if (choice.library_default != nullptr &&
      (result.coverage().noisy() ||
       !BeatsBeyondNoise(EstimateOf(*choice.winner), EstimateOf(*choice.library_default)))) {
    choice.winner = choice.library_default;
  }
  return choice;
}

bool WantsFullerSearch(const v1::TuningResult& stored, const v1::SearchOptions& options) {
  const v1::Coverage& coverage = stored.coverage();
  if (options.race_in_family() && coverage.short_race()) return false;
  if (options.short_race() || coverage.short_race()) return !options.short_race();
  const bool larger_budget = BudgetOf(options) > coverage.budget_s();
  if (coverage.effort() != options.effort()) {
    // A full search that was cut short may not have got through even the heuristic lists.
    return options.effort() == v1::EFFORT_FULL ||
           (coverage.cut_short() && !coverage.past_suggestions() && larger_budget);
  }
  if (coverage.cut_short() && larger_budget) return true;
  if (coverage.stopped_early() && BudgetOf(options) > kDefaultBudgetS) return true;
  return coverage.noisy() && !stored.repeated_for_noise() &&
         BudgetOf(options) >= coverage.budget_s();
}

bool Supersedes(const v1::TuningResult& fresh, const v1::TuningResult& stored) {
  const auto tried = [](const v1::Coverage& c) { return c.measured() + c.failed(); };
  const bool exhaustive = fresh.coverage().effort() == v1::EFFORT_FULL &&
                          !fresh.coverage().cut_short() && !fresh.coverage().stopped_early();
  const bool quieter = stored.coverage().noisy() && !fresh.coverage().noisy();
  return exhaustive || quieter || tried(fresh.coverage()) >= tried(stored.coverage());
}

}  // namespace autotune
