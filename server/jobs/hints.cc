#include "server/jobs/hints.h"

#include <algorithm>
#include <set>

#include "autotune/problem/algorithm.h"
#include "autotune/problem/search_options.h"
#include "autotune/search/candidate_set.h"

namespace autotune {
namespace {

// Both limits are ratios to the time of the first kept measurement.
constexpr double kCloseToWinner = 1.25;
constexpr double kWorthConstraining = 2;
constexpr size_t kMostLeaders = 8;
constexpr size_t kMostWinners = 16;
constexpr size_t kNeighboursWithAllLeaders = 3;

}  // namespace

std::vector<v1::AlgorithmProto> LeadersOf(const v1::TuningResult& result) {
  std::vector<v1::AlgorithmProto> leaders;
  std::vector<ConstraintLevel> served;
  for (const v1::Measurement& kept : result.kept()) {
    const double behind = kept.time_us() / result.kept(0).time_us();
    const ConstraintLevel level = ConstraintLevel::Of(kept.candidate());
    const bool wins =
        std::ranges::none_of(served, std::bind_front(&ConstraintLevel::Admits, level));
    served.push_back(level);
    if (behind <= (wins ? kWorthConstraining : kCloseToWinner) && leaders.size() < kMostLeaders)
      leaders.push_back(kept.candidate().algorithm());
  }
  return leaders;
}

void AddHints(absl::Span<const v1::AlgorithmProto> algorithms, v1::SearchOptions& search) {
  for (const v1::AlgorithmProto& algorithm : algorithms) {
    if (search.hints_size() < kMaxHints &&
        std::ranges::count(search.hints(), AlgorithmHash(algorithm), AlgorithmHash) == 0) {
      *search.add_hints() = algorithm;
    }
  }
}

void AddHintsOfNeighbours(absl::Span<const std::vector<v1::AlgorithmProto>> neighbours,
                          v1::SearchOptions& search) {
  std::set<size_t> winners;
  for (const std::vector<v1::AlgorithmProto>& leaders : neighbours) {
    if (!leaders.empty() && winners.size() < kMostWinners &&
        winners.insert(AlgorithmHash(leaders[0])).second)
      AddHints({leaders[0]}, search);
  }
  for (const std::vector<v1::AlgorithmProto>& leaders :
       neighbours.subspan(0, kNeighboursWithAllLeaders))
    AddHints(leaders, search);
}

}  // namespace autotune
