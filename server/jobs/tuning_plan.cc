#include "server/jobs/tuning_plan.h"

#include "server/jobs/hints.h"

namespace autotune {
namespace {

class Alone : public TuningPlan {
 public:
  explicit Alone(std::vector<Task> tasks) : TuningPlan(std::move(tasks)) {}

 private:
  void Plan(double /*elapsed_s*/) override {
    for (int i = 0; i < size(); ++i) {
      if (task(i).open) Give(i, task(i).search, /*last=*/true);
    }
  }
};

}  // namespace

ResultSummary ResultSummary::Of(const v1::TuningResult& result, const v1::Answer& answer) {
  ResultSummary standing{.leaders = LeadersOf(result), .time_us = answer.time_us()};
  *standing.result.mutable_coverage() = result.coverage();
  standing.result.set_repeated_for_noise(result.repeated_for_noise());
  if (answer.has_algorithm()) standing.winner = answer.algorithm();
  return standing;
}

std::unique_ptr<TuningPlan> TuningPlan::EachAlone(std::vector<Task> tasks) {
  return std::make_unique<Alone>(std::move(tasks));
}

TuningPlan::Step TuningPlan::Start() {
  for (int i = 0; i < size(); ++i) {
    if (!tasks_[i].open) step_.settled.push_back(i);
  }
  return Proceed(0);
}

TuningPlan::Step TuningPlan::Finish(int task, std::optional<ResultSummary> standing,
                                    double elapsed_s) {
  --under_way_;
  const bool failed = !standing;
  const bool too_short = standing && standing->result.coverage().short_race() &&
                         !standing->winner && !tasks_[task].search.short_race();
  if (standing) tasks_[task].standing = std::move(standing);
  if (too_short && !second_tries_.contains(task)) {
    second_tries_.insert(task);
    Give(task, tasks_[task].search, is_last_[task]);
  } else if (failed || is_last_[task]) {
    Settle(task);
  }
  return Proceed(elapsed_s);
}

TuningPlan::Step TuningPlan::Proceed(double elapsed_s) {
  if (under_way_ == 0) Plan(elapsed_s);
  for (int i = 0; under_way_ == 0 && i < size(); ++i) Settle(i);
  return std::exchange(step_, {});
}

void TuningPlan::Give(int task, v1::SearchOptions search, bool last) {
  ++under_way_;
  is_last_[task] = last;
  step_.orders.push_back({task, std::move(search)});
}

void TuningPlan::Settle(int task) {
  if (std::exchange(tasks_[task].open, false)) step_.settled.push_back(task);
}

}  // namespace autotune
