#ifndef AUTOTUNE_WORKER_PLAN_BUILDER_H_
#define AUTOTUNE_WORKER_PLAN_BUILDER_H_

#include <condition_variable>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "autotune/worker/backend.h"

namespace autotune {

// Builds plans ahead of their use, on other threads, since one that compiles at run time takes
// seconds. The threads keep the usual priority, because Take may have to wait for one. Its methods
// are for one thread. Destroying it waits for the builds that have begun.
class PlanBuilder {
 public:
  // `planner` must outlive the builder.
  PlanBuilder(Planner& planner, int threads) : planner_(planner), most_threads_(threads) {}

  // Builds begin in the order of these calls, and not after `deadline`.
  void Add(const v1::AlgorithmProto& algorithm, absl::Time deadline);
  // Returns the keys of the algorithms whose builds have ended, well or not, since the last call.
  std::vector<std::string> TakeEnded();
  // Waits for the plan if its build has begun, and otherwise builds it at once.
  absl::StatusOr<std::unique_ptr<Plan>> Take(const v1::AlgorithmProto& algorithm);

 private:
  struct Order {
    std::string key;
    v1::AlgorithmProto algorithm;
    absl::Time deadline;
  };

  void Work(const std::stop_token& stop);

  Planner& planner_;
  const int most_threads_;
  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Order> waiting_ ABSL_GUARDED_BY(mutex_);
  // An entry is empty while the build goes on.
  absl::flat_hash_map<std::string, std::optional<absl::StatusOr<std::unique_ptr<Plan>>>> begun_
      ABSL_GUARDED_BY(mutex_);
  std::vector<std::string> ended_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::jthread> threads_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_PLAN_BUILDER_H_
