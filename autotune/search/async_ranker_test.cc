#include <cmath>
#include <numeric>
#include <set>

#include "autotune/problem/algorithm.h"
#include "autotune/search/ranker.h"
#include "autotune/search/search.h"
#include "bench/simulation.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

// Candidate i has four more knobs, of eight values each. Some matter, and some do not.
class Landscape : public bench::Simulation {
 public:
  static constexpr int kCount = 4096;

  Landscape(uint64_t seed, bool structured)
      : Simulation(
            {"", [](auto&) { return std::vector<double>(kCount); }, 0.005, 0, 0, 0, 0, 0, 40, true},
            seed) {
    std::mt19937 random(seed);
    std::vector<int> points(kCount);
    std::iota(points.begin(), points.end(), 0);
    std::ranges::shuffle(points, random);
    for (int i = 0; i < kCount; ++i) {
      const int tile = points[i] % 8;
      const int stages = points[i] / 8 % 8;
      const int kind = points[i] / 64 % 8;
      const int swizzle = points[i] / 512;
      *candidates()[i].mutable_algorithm() =
          MakeAlgorithm(0, {{0, i}, {1, 16 << tile}, {2, stages}, {3, kind}, {4, swizzle}}, 0);
      const double cost = 0.1 * std::abs(tile - 5) + 0.05 * std::abs(stages - 2) +
                          (kind == 3 ? 0 : 0.3) + 0.02 * swizzle;
      times_us()[i] = 1000 * (1 + cost);
    }
    if (!structured) std::ranges::shuffle(times_us(), random);
  }

  absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) override {
    EXPECT_TRUE(tried.insert(KnobOr(candidate.algorithm(), 0, 0)).second);
    if (TrueTimeUs(candidate) == 1000 && stops_at_best) return absl::CancelledError("");
    if (KnobOr(candidate.algorithm(), 3, 0) == 7) return Outcome{.failure = v1::Failure()};
    return Simulation::WarmUp(candidate);
  }
  bool Simulated() const override { return simulated; }

  bool simulated = true;
  bool stops_at_best = false;
  std::set<int64_t> tried;
};

double MeanTriesToTheBest(Order order) {
  double sum = 0;
  for (int seed = 0; seed < 8; ++seed) {
    Landscape device(seed, true);
    device.stops_at_best = true;
    EXPECT_TRUE(absl::IsCancelled(Search(device, {}, nullptr, order).status()));
    sum += static_cast<double>(device.tried.size());
  }
  return sum / 8;
}

TEST(AsyncRanker, TheModelFindsTheBestFarSoonerThanTheListsOrder) {
  EXPECT_LT(10 * MeanTriesToTheBest(Order::kByModel), MeanTriesToTheBest(Order::kByEngine));
}

TEST(AsyncRanker, AFullSearchStillTriesEachCandidateOnce) {
  for (const bool simulated : {true, false}) {
    Landscape device(1, false);
    device.simulated = simulated;
    const v1::TuningResult result = Must(Search(device, {}));
    EXPECT_EQ(device.tried.size(), Landscape::kCount);
    EXPECT_EQ(result.coverage().measured() + result.coverage().failed(), Landscape::kCount);
  }
}

TEST(Ranker, CandidatesThatAllFailedOrDoNotDifferAreStillRanked) {
  for (const double time_us : {10.0, double{INFINITY}}) {
    const std::vector<v1::Candidate> alike(9);
    RankerUpdate update{.running = 5};
    for (const v1::Candidate& candidate : alike) update.listed.emplace_back(candidate, true);
    for (int number = 0; number < 5; ++number) update.tried.push_back({number, time_us});
    EXPECT_THAT(Ranker::Create()->Rank(update).scores, testing::SizeIs(3));
  }
}

TEST(Ranker, OfTwoEqualsTheOneThatMostCallersAcceptComesFirst) {
  for (const int rounding : {6, 7}) {
    std::vector<v1::Candidate> candidates(8);
    candidates[rounding].set_reduced_precision(true);
    RankerUpdate update{.running = 5};
    for (const v1::Candidate& candidate : candidates) update.listed.emplace_back(candidate, true);
    for (int number = 0; number < 5; ++number) update.tried.push_back({number, 10.0 + number});
    EXPECT_EQ(Ranker::Create()->Rank(update).scores.at(0).second, 13 - rounding);
  }
}

}  // namespace
}  // namespace autotune
