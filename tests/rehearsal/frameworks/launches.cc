// The libraries' launches: on the card's default stream, and with their results left uncomputed.
#include <cublasLt.h>
#include <cudnn_graph.h>

#include "tests/rehearsal/frameworks/layer.h"
#include "tests/rehearsal/frameworks/lt_trace.h"

using rehearsal::Card;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t /*stream*/) {
  return STRICT(cudnnSetStream)(handle, nullptr);
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t /*handle*/, cudaStream_t* stream) {
  *stream = nullptr;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  const cudnnStatus_t status = STRICT(cudnnBackendExecute)(handle, plan, pack);
  Card::Access()->memory.Forget();
  return status;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace rehearsal {

cublasStatus_t RehearsalLaunchMatmul(const LtCall& call, const LtKernel& kernel) {
  Trace(call, kernel.config);
  LtCall on_default_stream = call;
  on_default_stream.stream = nullptr;
  const cublasStatus_t status = STRICT(RehearsalLaunchMatmul)(on_default_stream, kernel);
  Card::Access()->memory.Forget();
  return status;
}

}  // namespace rehearsal
