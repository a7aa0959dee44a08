// The libraries' launches: on the card's default stream, and with their results left uncomputed.
#include <cublasLt.h>
#include <cudnn_graph.h>

#include "tests/rehearsal/frameworks/layer.h"
#include "tests/rehearsal/frameworks/lt_trace.h"

using rehearsal::Card;

namespace {

// The frameworks set a handle's stream on the thread that uses it.
thread_local cudaStream_t cudnn_stream = nullptr;

cudaStream_t OnCard(cudaStream_t stream) {
  const Card::Access card;
  return card->capture && card->capture->stream == stream ? stream : nullptr;
}

// The framework's own kernels do not tell the card what they overwrite, so no result can wait.
void Conclude() {
  const Card::Access card;
  if (card->timeline.settings().frameworks_compute) card->memory.Settle({nullptr, INT64_MAX});
  card->memory.Forget();
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return STRICT(cudnnSetStream)(handle, OnCard(cudnn_stream = stream));
}

cudnnStatus_t cudnnGetStream(cudnnHandle_t /*handle*/, cudaStream_t* stream) {
  *stream = cudnn_stream;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan,
                                  cudnnBackendDescriptor_t pack) {
  const cudnnStatus_t status = STRICT(cudnnBackendExecute)(handle, plan, pack);
  Conclude();
  return status;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t /*stream*/) {
  const cudaError_t error = STRICT(cudaGraphLaunch)(executable, nullptr);
  Conclude();
  return error;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

namespace rehearsal {

cublasStatus_t RehearsalLaunchMatmul(const LtCall& call, const LtKernel& kernel) {
  Trace(call, kernel.config);
  LtCall moved = call;
  moved.stream = OnCard(call.stream);
  const cublasStatus_t status = STRICT(RehearsalLaunchMatmul)(moved, kernel);
  Conclude();
  return status;
}

}  // namespace rehearsal
