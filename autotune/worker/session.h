#ifndef AUTOTUNE_WORKER_SESSION_H_
#define AUTOTUNE_WORKER_SESSION_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/verify/workbench.h"
#include "autotune/worker/backend.h"

namespace autotune {

// One problem loaded on a device. Its buffers and plans are kept from one candidate to the next.
// Errors are as in backend.h. Not thread-safe.
class Session {
 public:
  static absl::StatusOr<std::unique_ptr<Session>> Open(Backend& backend, const Problem& problem,
                                                       v1::CacheState cache_state);

  // Builds, in parallel, the plans that it does not have. Returns the first error.
  absl::Status Build(absl::Span<const v1::AlgorithmProto* const> algorithms);

  // Warms the plan up if it has not run yet. With no runs, the one sample is the warm-up's.
  absl::StatusOr<Timing> Measure(const v1::AlgorithmProto& algorithm, int runs);

  absl::StatusOr<verify::Workbench::Verdict> Check(const v1::Candidate& candidate);

  // A library reports a device fault as a failure like any other. This tells them apart, before
  // the next candidate can be blamed.
  absl::Status CheckDevice() { return device_->Wait(); }

 private:
  struct Built {
    absl::StatusOr<std::unique_ptr<Plan>> plan;
    // 0 until it has been warmed up.
    double expected_us = 0;
  };

  Session() = default;
  absl::StatusOr<Built*> Find(const v1::AlgorithmProto& algorithm);

  verify::Device* device_ = nullptr;
  Timer* timer_ = nullptr;
  v1::CacheState cache_state_ = v1::CACHE_COLD;
  std::unique_ptr<Operation> operation_;
  std::unique_ptr<verify::Workbench> bench_;
  absl::flat_hash_map<std::string, Built> built_;
};

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_SESSION_H_
