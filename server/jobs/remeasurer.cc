#include "server/jobs/remeasurer.h"

#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/problem/search_options.h"
#include "storage/sqlite/queued_jobs.h"

namespace autotune {

absl::Status Remeasurer::Restore() {
  const MutexLock lock(mutex_);
  return LoadJobs(database_, Shelf::kHeld, [&](const v1::Job& job) {
    mutex_.AssumeHeld();
    held_[KeyOf(job)] = {job};
  });
}

absl::Status Remeasurer::Save(const ResultKey& key) {
  const auto held = held_.find(key);
  return held == held_.end() ? ForgetJobs(database_, Shelf::kHeld, {key})
                             : SaveJobs(database_, Shelf::kHeld, {held->second.job});
}

absl::Status Remeasurer::Note(const v1::TuningResult& result) {
  ASSIGN_OR_RETURN(const ScopedProblem scoped, ScopedProblemOf(result));
  const ResultKey& key = scoped.scope.key;
  const MutexLock lock(mutex_);
  if (!result.coverage().noisy()) return held_.erase(key) > 0 ? Save(key) : absl::OkStatus();
  v1::SearchOptions search;
  search.set_effort(result.coverage().effort());
  search.set_budget_s(result.coverage().budget_s());
  if (result.coverage().short_race()) search.set_short_race(true);
  Held& held = held_[key];
  const int earlier = held.job.after_noisy_results();
  held = {JobOf(scoped, search), SteadyNow() + absl::Seconds((1 << (2 * earlier)) - 1)};
  held.job.set_replaces(result.id());
  held.job.set_after_noisy_results(earlier);
  return Save(key);
}

std::optional<ResultKey> Remeasurer::Due(const std::function<bool(const ResultKey&)>& serves) {
  const MutexLock lock(mutex_);
  const absl::Time now = SteadyNow();
  for (const auto& [key, held] : held_) {
    if (held.due <= now && serves(key)) return key;
  }
  return std::nullopt;
}

// The job stays held, since it may fail, or be lost with the daemon.
absl::Status Remeasurer::Release(const ResultKey& key) {
  ASSIGN_OR_RETURN(const std::optional<v1::TuningResult> standing, committer_.Standing(key));
  const MutexLock lock(mutex_);
  const auto found = held_.find(key);
  if (found == held_.end()) return absl::OkStatus();
  auto& [job, due] = found->second;
  if (!standing || standing->id() != job.replaces() || job.after_noisy_results() >= kMostAttempts) {
    held_.erase(found);
  } else {
    job.set_after_noisy_results(job.after_noisy_results() + 1);
    due = SteadyNow() + absl::Minutes(10) + absl::Seconds(BudgetOf(job.search()));
    scheduler_.Submit(job, nullptr, 0).IgnoreError();
  }
  return Save(key);
}

}  // namespace autotune
