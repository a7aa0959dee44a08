#include "autotune/worker/plan_builder.h"

#include <functional>
#include <utility>

#include "autotune/base/clock.h"
#include "autotune/problem/algorithm.h"

namespace autotune {

void PlanBuilder::Add(const v1::AlgorithmProto& algorithm, absl::Time deadline) {
  const std::lock_guard lock(mutex_);
  waiting_.push_back({AlgorithmKey(algorithm), algorithm, deadline});
  if (std::ssize(threads_) < most_threads_) {
    threads_.emplace_back(std::bind_front(&PlanBuilder::Work, this));
  }
  changed_.notify_all();
}

std::vector<std::string> PlanBuilder::TakeEnded() {
  const std::lock_guard lock(mutex_);
  return std::exchange(ended_, {});
}

absl::StatusOr<std::unique_ptr<Plan>> PlanBuilder::Take(const v1::AlgorithmProto& algorithm) {
  const std::string key = AlgorithmKey(algorithm);
  std::unique_lock lock(mutex_);
  if (begun_.contains(key)) {
    changed_.wait(lock, [&] { return begun_.at(key).has_value(); });
    return *std::move(begun_.extract(key).mapped());
  }
  std::erase_if(waiting_, [&](const Order& order) { return order.key == key; });
  lock.unlock();
  return operation_.Build(algorithm);
}

void PlanBuilder::Work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !waiting_.empty(); }) && !stop.stop_requested()) {
    const Order order = std::move(waiting_.front());
    waiting_.pop_front();
    if (SteadyNow() > order.deadline || !begun_.try_emplace(order.key).second) continue;
    lock.unlock();
    absl::StatusOr<std::unique_ptr<Plan>> plan = operation_.Build(order.algorithm);
    lock.lock();
    begun_.at(order.key) = std::move(plan);
    ended_.push_back(order.key);
    changed_.notify_all();
  }
}

}  // namespace autotune
