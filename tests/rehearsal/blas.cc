// cuBLAS, which PyTorch calls for a matmul with no bias. It runs one of cuBLASLt's kernels,
// which its own heuristics pick.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <map>
#include <utility>

#include "tests/rehearsal/card.h"
#include "tests/rehearsal/elements.h"
#include "tests/rehearsal/lt_calls.h"

namespace {

struct HandleState {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;
  size_t workspace_bytes = 0;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  int sm_count_target = 0;
};

// A handle is for one thread at a time.
HandleState& StateOf(cublasHandle_t handle) {
  static auto& states = *new std::map<cublasHandle_t, HandleState>();
  const rehearsal::Card::Access lock;
  return states[handle];
}

struct Operand {
  const void* data;
  cudaDataType type;
  int ld;
  int64_t stride;
};

// The rows and columns are those after the operation.
cublasLtMatrixLayoutOpaque_t LayoutOf(const Operand& operand, cublasOperation_t operation, int rows,
                                      int columns, int32_t batch) {
  if (operation != CUBLAS_OP_N) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatrixLayoutInit(&layout, operand.type, rows, columns, operand.ld);
  cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch,
                                   sizeof(batch));
  cublasLtMatrixLayoutSetAttribute(&layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                   &operand.stride, sizeof(operand.stride));
  return layout;
}

cublasStatus_t Gemm(cublasHandle_t handle, cublasOperation_t transpose_a,
                    cublasOperation_t transpose_b, int m, int n, int k, const void* alpha,
                    const Operand& a, const Operand& b, const void* beta, const Operand& c,
                    int batch, cublasComputeType_t compute) {
  const HandleState& state = StateOf(handle);
  if (compute == CUBLAS_COMPUTE_32F_PEDANTIC) compute = CUBLAS_COMPUTE_32F;
  if (a.type == CUDA_R_32F && (state.math & 0xf) == CUBLAS_TF32_TENSOR_OP_MATH)
    compute = CUBLAS_COMPUTE_32F_FAST_TF32;
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatmulDescInit(&operation, compute,
                         rehearsal::IsComplex(c.type)    ? c.type
                         : compute == CUBLAS_COMPUTE_64F ? CUDA_R_64F
                         : compute == CUBLAS_COMPUTE_16F ? CUDA_R_16F
                         : compute == CUBLAS_COMPUTE_32I ? CUDA_R_32I
                                                         : CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose_a,
                                 sizeof(transpose_a));
  cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSB, &transpose_b,
                                 sizeof(transpose_b));
  cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_POINTER_MODE, &state.pointer_mode,
                                 sizeof(state.pointer_mode));
  auto a_layout = LayoutOf(a, transpose_a, m, k, batch);
  auto b_layout = LayoutOf(b, transpose_b, k, n, batch);
  auto c_layout = LayoutOf(c, CUBLAS_OP_N, m, n, batch);

  const bool exact = (state.math & CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) != 0;
  return rehearsal::Matmul(
      {reinterpret_cast<cublasLtHandle_t>(handle),
       {&operation, &a_layout, &b_layout, &c_layout, &c_layout},
       alpha,
       beta,
       a.data,
       b.data,
       c.data,
       const_cast<void*>(c.data),
       nullptr,
       {state.workspace, static_cast<int64_t>(state.workspace_bytes)},
       state.stream,
       rehearsal::Heuristics::kCublas,
       exact ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_MASK});
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,google-runtime-int)
// A cuBLAS handle serves as a cuBLASLt handle too.
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  const cublasStatus_t status = cublasLtCreate(reinterpret_cast<cublasLtHandle_t*>(handle));
  if (status == CUBLAS_STATUS_SUCCESS) StateOf(*handle) = {};
  return status;
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return cublasLtDestroy(reinterpret_cast<cublasLtHandle_t>(handle));
}

// As the manual says, it takes the workspace away.
cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
  HandleState& state = StateOf(handle);
  state = {.stream = stream,
           .math = state.math,
           .pointer_mode = state.pointer_mode,
           .sm_count_target = state.sm_count_target};
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetStream(cublasHandle_t handle, cudaStream_t* stream) {
  *stream = StateOf(handle).stream;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int count) {
  StateOf(handle).sm_count_target = count;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetSmCountTarget(cublasHandle_t handle, int* count) {
  *count = StateOf(handle).sm_count_target;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void* workspace, size_t bytes) {
  if (!rehearsal::Range{workspace}.AlignedTo(256))
    return rehearsal::Refuse(CUBLAS_STATUS_INVALID_VALUE, "a workspace that is not aligned");
  StateOf(handle).workspace = workspace;
  StateOf(handle).workspace_bytes = bytes;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  StateOf(handle).math = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) {
  *mode = StateOf(handle).math;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode(cublasHandle_t handle, cublasPointerMode_t mode) {
  StateOf(handle).pointer_mode = mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode(cublasHandle_t handle, cublasPointerMode_t* mode) {
  *mode = StateOf(handle).pointer_mode;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transpose_a,
                            cublasOperation_t transpose_b, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t /*algorithm*/) {
  return Gemm(handle, transpose_a, transpose_b, m, n, k, alpha, {a, a_type, lda}, {b, b_type, ldb},
              beta, {c, c_type, ldc}, 1, compute);
}

cublasStatus_t cublasGemmStridedBatchedEx(
    cublasHandle_t handle, cublasOperation_t transpose_a, cublasOperation_t transpose_b, int m,
    int n, int k, const void* alpha, const void* a, cudaDataType a_type, int lda,
    long long a_stride, const void* b, cudaDataType b_type, int ldb, long long b_stride,
    const void* beta, void* c, cudaDataType c_type, int ldc, long long c_stride, int batch,
    cublasComputeType_t compute, cublasGemmAlgo_t /*algorithm*/) {
  return Gemm(handle, transpose_a, transpose_b, m, n, k, alpha, {a, a_type, lda, a_stride},
              {b, b_type, ldb, b_stride}, beta, {c, c_type, ldc, c_stride}, batch, compute);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transpose_a,
                           cublasOperation_t transpose_b, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  return Gemm(handle, transpose_a, transpose_b, m, n, k, alpha, {a, CUDA_R_32F, lda},
              {b, CUDA_R_32F, ldb}, beta, {c, CUDA_R_32F, ldc}, 1, CUBLAS_COMPUTE_32F);
}

cublasStatus_t cublasDgemm(cublasHandle_t handle, cublasOperation_t transpose_a,
                           cublasOperation_t transpose_b, int m, int n, int k, const double* alpha,
                           const double* a, int lda, const double* b, int ldb, const double* beta,
                           double* c, int ldc) {
  return Gemm(handle, transpose_a, transpose_b, m, n, k, alpha, {a, CUDA_R_64F, lda},
              {b, CUDA_R_64F, ldb}, beta, {c, CUDA_R_64F, ldc}, 1, CUBLAS_COMPUTE_64F);
}

cublasStatus_t cublasSgemmStridedBatched(cublasHandle_t handle, cublasOperation_t transpose_a,
                                         cublasOperation_t transpose_b, int m, int n, int k,
                                         const float* alpha, const float* a, int lda,
                                         long long a_stride, const float* b, int ldb,
                                         long long b_stride, const float* beta, float* c, int ldc,
                                         long long c_stride, int batch) {
  return Gemm(handle, transpose_a, transpose_b, m, n, k, alpha, {a, CUDA_R_32F, lda, a_stride},
              {b, CUDA_R_32F, ldb, b_stride}, beta, {c, CUDA_R_32F, ldc, c_stride}, batch,
              CUBLAS_COMPUTE_32F);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,google-runtime-int)
