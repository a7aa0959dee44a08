// cuBLAS, which PyTorch calls for a matmul with no bias.
#include <cublasLt.h>
#include <cublas_v2.h>

#include <utility>

namespace {

// The rows and columns are those after the operation.
cublasLtMatrixLayoutOpaque_t LayoutOf(cudaDataType type, cublasOperation_t operation, int rows,
                                      int columns, int ld) {
  if (operation != CUBLAS_OP_N) std::swap(rows, columns);
  cublasLtMatrixLayoutOpaque_t layout;
  cublasLtMatrixLayoutInit(&layout, type, rows, columns, ld);
  return layout;
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// A cuBLAS handle serves as a cuBLASLt handle too.
cublasStatus_t cublasCreate(cublasHandle_t* handle) {
  return cublasLtCreate(reinterpret_cast<cublasLtHandle_t*>(handle));
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) {
  return cublasLtDestroy(reinterpret_cast<cublasLtHandle_t>(handle));
}

// The header's overloads of cublasGemmEx ask for it.
cublasStatus_t cublasGetMathMode(cublasHandle_t /*handle*/, cublasMath_t* mode) {
  *mode = CUBLAS_DEFAULT_MATH;
  return CUBLAS_STATUS_SUCCESS;
}

// It runs the first of cuBLASLt's suggestions that needs no workspace.
cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t transpose_a,
                            cublasOperation_t transpose_b, int m, int n, int k, const void* alpha,
                            const void* a, cudaDataType a_type, int lda, const void* b,
                            cudaDataType b_type, int ldb, const void* beta, void* c,
                            cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t /*algorithm*/) {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatmulDescInit(&operation, compute, CUDA_R_32F);
  cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSA, &transpose_a,
                                 sizeof(transpose_a));
  cublasLtMatmulDescSetAttribute(&operation, CUBLASLT_MATMUL_DESC_TRANSB, &transpose_b,
                                 sizeof(transpose_b));
  auto a_layout = LayoutOf(a_type, transpose_a, m, k, lda);
  auto b_layout = LayoutOf(b_type, transpose_b, k, n, ldb);
  auto c_layout = LayoutOf(c_type, CUBLAS_OP_N, m, n, ldc);
  cublasLtMatmulPreferenceOpaque_t preference;
  cublasLtMatmulPreferenceInit(&preference);

  auto* const lt = reinterpret_cast<cublasLtHandle_t>(handle);
  cublasLtMatmulHeuristicResult_t first{};
  int count = 0;
  const cublasStatus_t status = cublasLtMatmulAlgoGetHeuristic(
      lt, &operation, &a_layout, &b_layout, &c_layout, &c_layout, &preference, 1, &first, &count);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  return cublasLtMatmul(lt, &operation, alpha, a, &a_layout, b, &b_layout, beta, c, &c_layout, c,
                        &c_layout, &first.algo, nullptr, 0, nullptr);
}

cublasStatus_t cublasSgemm(cublasHandle_t handle, cublasOperation_t transpose_a,
                           cublasOperation_t transpose_b, int m, int n, int k, const float* alpha,
                           const float* a, int lda, const float* b, int ldb, const float* beta,
                           float* c, int ldc) {
  return cublasGemmEx(handle, transpose_a, transpose_b, m, n, k, alpha, a, CUDA_R_32F, lda, b,
                      CUDA_R_32F, ldb, beta, c, CUDA_R_32F, ldc, CUBLAS_COMPUTE_32F,
                      CUBLAS_GEMM_DEFAULT);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
