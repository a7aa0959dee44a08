#include "server/jobs/tuning_plan.h"

#include <deque>
#include <map>
#include <set>

#include "autotune/problem/algorithm.h"
#include "autotune/problem/search_options.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

// Plays the device. A search finds `winner_of(task)`, and a short race finds it if it is hinted.
class TuningPlanTest : public ::testing::Test {
 protected:
  void Add(const std::string& fields, int64_t count = 1) {
    tasks.push_back({&problems.emplace_back(ProblemOf(fields)), count, {}, true});
  }
  void AddLine(int last_m, int n = 64) {
    for (int m = 1; m <= last_m; ++m) Add(absl::StrCat("m=", m, " n=", n, " k=64"));
  }

  std::optional<ResultSummary> Outcome(const TuningPlan::Order& order) {
    if (failing.contains(order.task)) return std::nullopt;
    const bool race = order.search.short_race();
    const int64_t best = winner_of(order.task);
    const bool finds =
        !race || std::ranges::count(order.search.hints(), best, &v1::AlgorithmProto::algo_id) > 0;
    ResultSummary standing{.leaders = {MakeAlgorithm(finds ? best : 0, {}, 0)}, .time_us = time_us};
    if (!race || !constrained.contains(order.task)) standing.winner = standing.leaders[0];
    v1::Coverage& coverage = *standing.result.mutable_coverage();
    coverage.set_short_race(race);
    coverage.set_budget_s(BudgetOf(order.search));
    coverage.set_search_s(race ? 0.1 : std::min(coverage.budget_s(), whole_search_s));
    coverage.set_cut_short(!race && coverage.budget_s() < whole_search_s);
    elapsed_s += coverage.search_s();
    found[order.task] = finds;
    if (!race) searches.emplace_back(order.task, coverage.budget_s());
    return standing;
  }

  void Run(const std::unique_ptr<TuningPlan>& plan) {
    std::deque<TuningPlan::Order> orders;
    std::multiset<int> settled;
    for (TuningPlan::Step step = plan->Start();; orders.pop_front()) {
      settled.insert(step.settled.begin(), step.settled.end());
      orders.insert(orders.end(), step.orders.begin(), step.orders.end());
      if (orders.empty()) break;
      EXPECT_FALSE(settled.contains(orders.front().task));
      std::optional<ResultSummary> standing = Outcome(orders.front());
      step = plan->Finish(orders.front().task, std::move(standing), elapsed_s);
    }
    for (int i = 0; i < std::ssize(tasks); ++i) EXPECT_EQ(settled.count(i), 1) << i;
  }

  std::vector<int> Searched() const {
    std::vector<int> indexes(searches.size());
    std::ranges::transform(searches, indexes.begin(), &std::pair<int, double>::first);
    return indexes;
  }

  std::deque<Problem> problems;
  std::vector<Task> tasks;
  std::function<int64_t(int)> winner_of = [](int) { return 1; };
  std::set<int> failing;
  std::set<int> constrained;
  double time_us = 10;
  double whole_search_s = 30;
  double elapsed_s = 0;
  std::map<int, bool> found;
  std::vector<std::pair<int, double>> searches;
};

TEST_F(TuningPlanTest, ALineIsSearchedWhereItsWinnerChanges) {
  AddLine(256);
  winner_of = [](int task) { return task < 4 ? 1 : task < 16 ? 2 : task < 100 ? 3 : 4; };
  Run(TuningPlan::Together(tasks));
  EXPECT_EQ(searches.size(), 10);
  EXPECT_EQ(found.size(), 256);
  EXPECT_THAT(found, Each(::testing::Pair(::testing::_, true)));
}

TEST_F(TuningPlanTest, ALineWithOneWinnerNeedsItsEndsAndItsMiddle) {
  AddLine(256);
  Run(TuningPlan::Together(tasks));
  EXPECT_THAT(Searched(), ElementsAre(0, 255, 71));
}

TEST_F(TuningPlanTest, AProblemOnNoLineGetsItsOwnSearch) {
  AddLine(8);
  Add("m=3 n=64 k=64 dtype=f16");
  Run(TuningPlan::Together(tasks));
  EXPECT_THAT(Searched(), ElementsAre(8, 0, 7));
}

TEST_F(TuningPlanTest, AnEndThatFailsGivesWayToTheNext) {
  AddLine(8);
  failing = {6, 7};
  Run(TuningPlan::Together(tasks));
  EXPECT_THAT(Searched(), ElementsAre(0, 5));
}

TEST_F(TuningPlanTest, AShortRaceThatMissesTheConstraintsIsFollowedByASearch) {
  AddLine(8);
  constrained = {3};
  Run(TuningPlan::Together(tasks));
  EXPECT_THAT(Searched(), ElementsAre(0, 7, 3));
}

TEST_F(TuningPlanTest, ATotalBudgetGoesByCountTimesTime) {
  for (const int count : {10, 60, 30}) Add(absl::StrCat("m=", count, " n=8 k=8"), count);
  Run(TuningPlan::WithinBudget(tasks, 20.3));
  ASSERT_THAT(Searched(), ElementsAre(1, 2, 0));
  EXPECT_NEAR(searches[0].second, 12, 0.01);
  EXPECT_NEAR(searches[2].second, 2, 0.01);
  EXPECT_LE(elapsed_s, 20.31);
}

TEST_F(TuningPlanTest, TheLightestProblemGetsWhatIsLeftHoweverTheSharesRound) {
  for (const int count : {7, 1'000'003}) Add(absl::StrCat("m=", count, " n=8 k=8"), count);
  whole_search_s = 0.3;
  for (int step = 1; step <= 50; ++step) {
    time_us = 0.1 * step;
    elapsed_s = 0;
    searches.clear();
    Run(TuningPlan::WithinBudget(tasks, 30));
    EXPECT_THAT(Searched(), ElementsAre(1, 0)) << time_us;
  }
}

TEST_F(TuningPlanTest, ATinyTotalBudgetStillAnswersEveryProblem) {
  AddLine(20);
  Run(TuningPlan::WithinBudget(tasks, 0.001));
  EXPECT_EQ(found.size(), 20);
  EXPECT_THAT(searches, IsEmpty());
}

TEST_F(TuningPlanTest, ALargeTotalBudgetEndsWhenAllAreSearchedInFull) {
  for (const int count : {1, 1'000'000}) Add(absl::StrCat("m=", count, " n=8 k=8"), count);
  Run(TuningPlan::WithinBudget(tasks, 3600));
  EXPECT_THAT(Searched(), ElementsAre(1, 0));
  EXPECT_NEAR(elapsed_s, 60.2, 0.01);
}

}  // namespace
}  // namespace autotune
