// A Session is one problem loaded on a device. It keeps its buffers and plans from one candidate to
// the next. The backend must outlive it. Errors are as in backend.h. Not thread-safe.
#ifndef AUTOTUNE_WORKER_SESSION_H_
#define AUTOTUNE_WORKER_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/node_hash_map.h"
#include "absl/status/statusor.h"
#include "autotune/verify/verifier.h"
#include "autotune/worker/backend.h"
#include "autotune/worker/plan_builder.h"

namespace autotune {

class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(Backend& backend, const Problem& problem,
                                                       const std::string& library,
                                                       v1::CacheState cache_state);

  // Builds the plan, unless the session already has it.
  absl::Status Build(const v1::AlgorithmProto& algorithm) { return Find(algorithm).status(); }
  // Returns the builder that makes plans while others run.
  PlanBuilder& builder() { return *builder_; }

  // Returns a timing for each trial, or why it cannot be run. A plan that has not run yet is warmed
  // up first. An error of the whole call is the device's, and may be any trial's doing.
  absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Measure(
      const wire::Request::Measure& request);

  absl::StatusOr<verify::Verifier::Verdict> Check(const v1::Candidate& candidate);

  // A library reports a device fault as a failure like any other. This tells them apart, before
  // the next candidate can be blamed.
  absl::Status CheckDevice() { return device_->Wait(); }

 private:
  struct Built {
    absl::StatusOr<std::unique_ptr<Plan>> plan;
    std::unique_ptr<Timer::Notes> notes;
    // The plan has had more than its warm-up, and so may be wanted again.
    bool contends = false;
  };

  Session() = default;
  absl::StatusOr<Built*> Find(const v1::AlgorithmProto& algorithm);
  void DropIdlePlans();

  verify::Device* device_ = nullptr;
  Timer* timer_ = nullptr;
  v1::CacheState cache_state_ = v1::CACHE_COLD;
  std::unique_ptr<Planner> planner_;
  std::unique_ptr<PlanBuilder> builder_;
  std::unique_ptr<verify::Verifier> verifier_;
  absl::node_hash_map<std::string, Built> built_;
  size_t most_built_ = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_SESSION_H_
