#include "autotune/search/search.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// Shares of the budget by which each phase ends.
constexpr double kScreenShare = 0.75;
constexpr double kRaceShare = 0.9;
// However small the budget, it may take this long to start a worker and find one good candidate.
constexpr double kGraceS = 60;

absl::StatusOr<std::vector<v1::Measurement>> RaceAndSettle(Field& field, double budget_s) {
  // Each repeat follows a failure, which leaves one runner fewer.
  for (;;) {
    field.SetPhase(v1::Progress::RACING);
    ASSIGN_OR_RETURN(const std::vector<Runner*> winners, Race(field, kRaceShare * budget_s));
    if (winners.empty()) return std::vector<v1::Measurement>();
    ASSIGN_OR_RETURN(const std::vector<Runner*> shortlist, Shortlist(field, winners, budget_s));
    if (shortlist.empty()) continue;
    field.SetPhase(v1::Progress::SETTLING);
    ASSIGN_OR_RETURN(std::vector<v1::Measurement> kept,
                     Settle(field, shortlist, winners, budget_s));
    if (kept.size() == shortlist.size()) return kept;
  }
}

}  // namespace

absl::StatusOr<v1::TuningResult> Search(Profiler& profiler, const v1::SearchOptions& options,
                                        const ProgressCallback& on_progress) {
  const double budget_s = BudgetOf(options);
  Field field(profiler, on_progress);
  field.SetPhase(v1::Progress::SCREENING);
  ASSIGN_OR_RETURN(const bool complete, Screen(field, kScreenShare * budget_s, kGraceS));
  ASSIGN_OR_RETURN(const std::vector<v1::Measurement> kept, RaceAndSettle(field, budget_s));

  v1::TuningResult result;
  result.mutable_kept()->Assign(kept.begin(), kept.end());
  for (const v1::Failure& failure : field.failures()) {
    if (result.failures_size() < kMaxStoredFailures) *result.add_failures() = failure;
  }
  v1::Coverage& coverage = *result.mutable_coverage();
  coverage.set_found(static_cast<int>(field.runners().size()));
  coverage.set_measured(static_cast<int>(std::ranges::count_if(field.runners(), &Runner::InPlay)));
  coverage.set_failed(static_cast<int>(field.failures().size()));
  coverage.set_cut_short(!complete);
  coverage.set_effort(options.effort());
  coverage.set_budget_s(budget_s);
  coverage.set_search_s(profiler.ElapsedSeconds());
  coverage.set_noisy(field.noisy());
  return result;
}

}  // namespace autotune
