// The Planner that lists and builds cuBLASLt's algorithms. Errors are as in worker/backend.h.
#ifndef AUTOTUNE_CUBLASLT_PLANNER_H_
#define AUTOTUNE_CUBLASLT_PLANNER_H_

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "autotune/cublaslt/descriptors.h"
#include "autotune/worker/backend.h"

namespace autotune::cublaslt {

struct Context {
  // The handle must outlive every operation and plan.
  cublasLtHandle_t handle = nullptr;
  cudaStream_t stream = nullptr;
  int compute_capability = 0;
  // Makes the GPU current on the calling thread.
  std::function<void()> enter_thread = [] {};
};

// `matmul` must be canonical.
absl::StatusOr<std::unique_ptr<Planner>> OpenPlanner(const v1::Matmul& matmul, Context context);

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_PLANNER_H_
