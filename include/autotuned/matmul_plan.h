// Runs a matmul with the algorithm of an answer. Link with autotuned::cublaslt.
//
//   absl::Status Multiply(cublasLtHandle_t handle, const autotune::v1::Problem& problem,
//                         const autotune::v1::Answer& answer, const autotune::Buffers& buffers,
//                         cudaStream_t stream) {
//     auto plan = autotune::MatmulPlan::Create(handle, problem, answer);
//     return plan.ok() ? plan->Launch(buffers, stream) : plan.status();
//   }

#ifndef AUTOTUNED_MATMUL_PLAN_H_
#define AUTOTUNED_MATMUL_PLAN_H_

#include <cublasLt.h>

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "buffers.h"

namespace autotune {

// Returns this process's cuBLASLt version. Add it to ClientOptions::target, so that answers fit.
v1::Library LoadedCublasLt();

// Holds an answer as a cublasLtMatmulAlgo_t, built and checked by the code that measured it. Not
// thread-safe.
class MatmulPlan {
 public:
  // Returns NOT_FOUND for a miss, and FAILED_PRECONDITION for an answer under another cuBLASLt
  // version. The handle must outlive the plan, and be on the answer's device model.
  static absl::StatusOr<MatmulPlan> Create(cublasLtHandle_t handle, const v1::Problem& problem,
                                           const v1::Answer& answer);

  // Returns the algorithm for a caller's own cublasLtMatmul, whose descriptors match the problem.
  const cublasLtMatmulAlgo_t& algo() const;
  // Returns the least that Buffers::workspace must hold.
  uint64_t workspace_bytes() const;

  // Queues one run, with alpha 1 and beta 0 or 1. cuBLASLt is column-major, so for a
  // row_major_matmul the operands change places: B goes in kLhs, and A in kRhs.
  absl::Status Launch(const Buffers& buffers, cudaStream_t stream);

 private:
  struct Parts;
  explicit MatmulPlan(std::shared_ptr<Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<Parts> parts_;
};

}  // namespace autotune

#endif  // AUTOTUNED_MATMUL_PLAN_H_
