#include "autotune/search/profiler.h"

#include <utility>

#include "autotune/base/status.h"

namespace autotune {

absl::StatusOr<Outcome> Profiler::TimeOne(const v1::Candidate& candidate, int runs,
                                          wire::Pattern pattern) {
  ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, Time({{&candidate, runs}}, pattern));
  return std::move(outcomes.at(0));
}

absl::StatusOr<std::vector<Outcome>> SerialProfiler::Time(absl::Span<const Trial> batch,
                                                          wire::Pattern /*pattern*/) {
  std::vector<Outcome> outcomes;
  for (const auto& [candidate, runs] : batch) {
    ASSIGN_OR_RETURN(outcomes.emplace_back(),
                     runs == 0 ? WarmUp(*candidate) : Measure(*candidate, runs));
  }
  return outcomes;
}

}  // namespace autotune
