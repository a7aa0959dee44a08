#include "autotune/records/jobs.h"

#include "autotune/answer/choose.h"
#include "autotune/problem/search_options.h"

namespace autotune {

v1::Job JobOf(const ScopedProblem& scoped, const v1::SearchOptions& search) {
  v1::Job job;
  *job.mutable_problem() = scoped.problem.proto();
  *job.mutable_device() = scoped.scope.device;
  job.set_cache_state(scoped.scope.key.cache_state);
  *job.mutable_search() = search;
  return job;
}

ResultKey KeyOf(const v1::Job& job) {
  const v1::Library& library = job.device().libraries().empty() ? v1::Library::default_instance()
                                                                : job.device().libraries(0);
  return {job.problem().key(), ModelOf(job.device()), library.name(), library.version(),
          job.cache_state()};
}

// The longest budget has fewer than 2^40 microseconds.
int64_t Fullness(const v1::SearchOptions& search) {
  if (search.short_race()) return -1;
  return (int64_t{search.effort() == v1::EFFORT_FULL} << 40) +
         static_cast<int64_t>(BudgetOf(search) * 1e6) - int64_t{search.race_in_family()};
}

int64_t Fullness(const v1::Job& job) {
  return (int64_t{!job.replaces().empty()} << 41) + Fullness(job.search());
}

bool NeedsMeasuring(const v1::Job& job, const v1::TuningResult& current) {
  return job.replaces() == current.id() || WantsFullerSearch(current, job.search());
}

}  // namespace autotune
