// TuningPlan decides which searches the problems of one call get, and in what order. It runs
// nothing: its caller runs each order and reports back. Not thread-safe.
#ifndef SERVER_JOBS_TUNING_PLAN_H_
#define SERVER_JOBS_TUNING_PLAN_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "autotune/problem/problem.h"
#include "autotune/v1/service.pb.h"

namespace autotune {

// Holds the parts of a result that a TuningPlan needs.
struct ResultSummary {
  // `answer` is the one chosen from `result` under the caller's constraints.
  static ResultSummary Of(const v1::TuningResult& result, const v1::Answer& answer);

  // Only `coverage` and `repeated_for_noise` are set.
  v1::TuningResult result;
  std::vector<v1::AlgorithmProto> leaders;
  // There is no winner if the constraints leave no candidate.
  std::optional<v1::AlgorithmProto> winner;
  double time_us = 0;
};

// A Task is one of a call's distinct problems.
struct Task {
  const Problem* problem;
  int64_t count = 0;
  // This is the search that the caller asks for.
  v1::SearchOptions search;
  // An open task wants that search, and may have it.
  bool open = false;
  std::optional<ResultSummary> standing;
};

class TuningPlan {
 public:
  struct Order {
    int task;
    v1::SearchOptions search;
  };
  // Each task is settled in exactly one step, and has no order under way then.
  struct Step {
    std::vector<Order> orders;
    std::vector<int> settled;
  };

  // Makes a plan in which each problem gets its own search.
  static std::unique_ptr<TuningPlan> EachAlone(std::vector<Task> tasks);
  // These two implement `together` and `total_budget_s` of v1::TuneRequest.
  static std::unique_ptr<TuningPlan> Together(std::vector<Task> tasks);
  static std::unique_ptr<TuningPlan> WithinBudget(std::vector<Task> tasks, double total_s);

  virtual ~TuningPlan() = default;

  Step Start();
  // Call it once for each order. `standing` is empty if the order failed. Time counts from Start.
  Step Finish(int task, std::optional<ResultSummary> standing, double elapsed_s);

 protected:
  explicit TuningPlan(std::vector<Task> tasks) : tasks_(std::move(tasks)) {}

  // Gives orders at the start, and whenever none is under way. If it gives none, all tasks settle.
  virtual void Plan(double elapsed_s) = 0;

  const Task& task(int index) const { return tasks_[index]; }
  int size() const { return static_cast<int>(tasks_.size()); }
  // Orders a search. A task settles when its `last` order ends, or when any fails. A short race
  // that leaves the caller without an answer is followed by the task's own search.
  void Give(int task, v1::SearchOptions search, bool last);
  // Closes an open task, and reports it as settled in the current step.
  void Settle(int task);

 private:
  Step Proceed(double elapsed_s);

  std::vector<Task> tasks_;
  std::vector<bool> is_last_ = std::vector<bool>(tasks_.size());
  std::set<int> second_tries_;
  int under_way_ = 0;
  Step step_;
};

}  // namespace autotune

#endif  // SERVER_JOBS_TUNING_PLAN_H_
