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

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void* alpha, const void* a_data, cublasLtMatrixLayout_t a,
                              const void* b_data, cublasLtMatrixLayout_t b, const void* beta,
                              const void* c_data, cublasLtMatrixLayout_t c, void* d_data,
                              cublasLtMatrixLayout_t d, const cublasLtMatmulAlgo_t* algo,
                              void* workspace, size_t workspace_bytes, cudaStream_t /*stream*/) {
  if (algo != nullptr) rehearsal::Trace({operation, a, b, c, d}, *algo, beta);
  const cublasStatus_t status =
      STRICT(cublasLtMatmul)(handle, operation, alpha, a_data, a, b_data, b, beta, c_data, c,
                             d_data, d, algo, workspace, workspace_bytes, nullptr);
  Card::Access()->memory.Forget();
  return status;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
