#include "server/jobs/stored_hints.h"

#include <vector>

#include "autotune/base/status.h"
#include "server/jobs/hints.h"
#include "storage/sqlite/neighbours.h"

namespace autotune {

absl::StatusOr<v1::SearchOptions> WithStoredHints(Store& store, const Problem& problem,
                                                  const ResultKey& key,
                                                  const std::optional<v1::TuningResult>& stored,
                                                  v1::SearchOptions search) {
  constexpr size_t kCounterparts = 4;
  const bool quick = search.effort() == v1::EFFORT_QUICK && !search.short_race();
  if (stored && (!quick || stored->coverage().short_race())) AddHints(LeadersOf(*stored), search);
  if (quick) return search;
  ASSIGN_OR_RETURN(const auto counterparts, CounterpartsOf(store, key, kCounterparts));
  for (const v1::TuningResult& result : counterparts) AddHints(LeadersOf(result), search);
  ASSIGN_OR_RETURN(const auto neighbours,
                   NeighboursOf(store, problem, key, Similarity::kSameVariety, kHintingNeighbours));
  std::vector<std::vector<v1::AlgorithmProto>> leaders;
  leaders.reserve(neighbours.size());
  for (const v1::TuningResult& result : neighbours) leaders.push_back(LeadersOf(result));
  AddHintsOfNeighbours(leaders, search);
  return search;
}

}  // namespace autotune
