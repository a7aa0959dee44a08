// Every problem gets a short race. The time that is left goes to one search after another, the
// heaviest problem first, each with its share by count times time.
#include <algorithm>

#include "autotune/answer/choose.h"
#include "autotune/problem/search_options.h"
#include "server/jobs/tuning_plan.h"

namespace autotune {
namespace {

// A search with less time than this, or than twice the last one's, would find little more.
constexpr double kLeastBudgetS = 0.5;

class OneBudget : public TuningPlan {
 public:
  OneBudget(std::vector<Task> tasks, double total_s)
      : TuningPlan(std::move(tasks)), total_s_(total_s) {}

 private:
  void Plan(double elapsed_s) override {
    if (RaceTheUnanswered() || DeepenNext(total_s_ - elapsed_s)) return;
    // What the light problems did not need goes to the heavy ones again.
    for (int i = 0; i < size(); ++i) {
      if (task(i).open) waiting_.push_back(i);
    }
    std::ranges::stable_sort(waiting_, {}, [&](int index) { return Weight(index); });
    DeepenNext(total_s_ - elapsed_s);
  }

  double Weight(int index) const {
    const std::optional<ResultSummary>& standing = task(index).standing;
    return standing ? static_cast<double>(task(index).count) * standing->time_us : 0;
  }

  bool RaceTheUnanswered() {
    if (std::exchange(raced_, true)) return false;
    bool any = false;
    for (int i = 0; i < size(); ++i) {
      if (!task(i).open || task(i).standing) continue;
      v1::SearchOptions race = task(i).search;
      race.set_short_race(true);
      Give(i, std::move(race), /*last=*/false);
      any = true;
    }
    return any;
  }

  // Returns whether it has ordered a search.
  bool DeepenNext(double left_s) {
    double weights = 0;
    for (const int index : waiting_) weights += Weight(index);
    while (!waiting_.empty()) {
      const int index = waiting_.back();
      waiting_.pop_back();
      // Rounding must not make the last share larger than what is left.
      const double share_s = weights > 0 ? left_s * std::min(Weight(index) / weights, 1.0) : 0;
      weights -= Weight(index);
      const Task& next = task(index);
      if (!next.open || !next.standing) continue;
      const v1::Coverage& had = next.standing->result.coverage();
      const double least_s =
          std::max(kLeastBudgetS, 2 * (had.cut_short() ? had.budget_s() : had.search_s()));
      v1::SearchOptions search = next.search;
      search.set_budget_s(std::min(std::max(share_s, least_s), BudgetOf(next.search)));
      if (search.budget_s() > left_s || !WantsFullerSearch(next.standing->result, search)) continue;
      Give(index, std::move(search), /*last=*/false);
      return true;
    }
    return false;
  }

  const double total_s_;
  bool raced_ = false;
  // These tasks still await their turn in this pass, the heaviest last.
  std::vector<int> waiting_;
};

}  // namespace

std::unique_ptr<TuningPlan> TuningPlan::WithinBudget(std::vector<Task> tasks, double total_s) {
  return std::make_unique<OneBudget>(std::move(tasks), total_s);
}

}  // namespace autotune
