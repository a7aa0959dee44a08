// The cuBLAS and cuBLASLt functions that a program gets in place of the real ones, for versions 12
// and 13. Each makes the program's own call, with its own arguments, unless the call is served.
#include <cstdint>

#include "client/preload/cublas_serving.h"
#include "client/preload/route.h"

namespace autotune::preload {

// Defines `name` of `library` for one major version. In the body, `kMajor` is that version, and
// `own()` makes the program's own call.
// NOLINTBEGIN(bugprone-macro-parentheses): these are lists of parameters, and statements.
#define AUTOTUNED_ONE(major, library, name, parameters, arguments, ...)                      \
  extern "C" [[gnu::visibility("default")]] cublasStatus_t On##major##name parameters {      \
    [[maybe_unused]] constexpr int kMajor = major;                                           \
    const Route route = RouteFor(__builtin_return_address(0), #name, library ".so." #major); \
    const auto own = [&] {                                                                   \
      return reinterpret_cast<cublasStatus_t(*) parameters>(route.function) arguments;       \
    };                                                                                       \
    if (!route.ours) return own();                                                           \
    __VA_ARGS__                                                                              \
  }                                                                                          \
  AUTOTUNED_EXPORT(On##major##name, #name, library ".so." #major)

#define AUTOTUNED_BOTH(...)       \
  AUTOTUNED_ONE(12, __VA_ARGS__); \
  AUTOTUNED_ONE(13, __VA_ARGS__)

// The rest of the arguments are those of a GemmCall, after its sizes.
#define AUTOTUNED_GEMM(name, parameters, arguments, ...)                             \
  AUTOTUNED_BOTH("libcublas", name, parameters, arguments, {                         \
    const auto status = ServeGemm(BlasOf<kMajor>(), {handle, m, n, k, __VA_ARGS__}); \
    return status ? *status : own();                                                 \
  })

#define AUTOTUNED_POINTER_BATCH(name, parameters, arguments) \
  AUTOTUNED_BOTH("libcublas", name, parameters, arguments, { \
    CountPointerBatch(BlasOf<kMajor>());                     \
    return own();                                            \
  })
// NOLINTEND(bugprone-macro-parentheses)

// Every classic call starts with these parameters. Pointers to any type are passed alike.
#define AUTOTUNED_START                                                                       \
  cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k, \
      const void *alpha
#define AUTOTUNED_STARTED handle, op_a, op_b, m, n, k, alpha

// Defines the three calls for one type of element.
#define AUTOTUNED_TYPED(gemm, strided, batched, type, compute)                                \
  AUTOTUNED_GEMM(gemm,                                                                        \
                 (AUTOTUNED_START, const void* a, int lda, const void* b, int ldb,            \
                  const void* beta, void* c, int ldc),                                        \
                 (AUTOTUNED_STARTED, a, lda, b, ldb, beta, c, ldc), 1, alpha, beta,           \
                 {a, type, lda, 0, op_a}, {b, type, ldb, 0, op_b}, {c, type, ldc}, compute,   \
                 CUBLAS_GEMM_DEFAULT);                                                        \
  AUTOTUNED_GEMM(                                                                             \
      strided,                                                                                \
      (AUTOTUNED_START, const void* a, int lda, int64_t a_stride, const void* b, int ldb,     \
       int64_t b_stride, const void* beta, void* c, int ldc, int64_t c_stride, int batch),    \
      (AUTOTUNED_STARTED, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batch), \
      batch, alpha, beta, {a, type, lda, a_stride, op_a}, {b, type, ldb, b_stride, op_b},     \
      {c, type, ldc, c_stride}, compute, CUBLAS_GEMM_DEFAULT);                                \
  AUTOTUNED_POINTER_BATCH(batched,                                                            \
                          (AUTOTUNED_START, const void* a, int lda, const void* b, int ldb,   \
                           const void* beta, void* c, int ldc, int batch),                    \
                          (AUTOTUNED_STARTED, a, lda, b, ldb, beta, c, ldc, batch))

// NOLINTBEGIN(readability-identifier-naming): each name ends with NVIDIA's.
AUTOTUNED_TYPED(cublasHgemm, cublasHgemmStridedBatched, cublasHgemmBatched, CUDA_R_16F,
                CUBLAS_COMPUTE_16F);
AUTOTUNED_TYPED(cublasSgemm_v2, cublasSgemmStridedBatched, cublasSgemmBatched, CUDA_R_32F,
                CUBLAS_COMPUTE_32F);
AUTOTUNED_TYPED(cublasDgemm_v2, cublasDgemmStridedBatched, cublasDgemmBatched, CUDA_R_64F,
                CUBLAS_COMPUTE_64F);
AUTOTUNED_TYPED(cublasCgemm_v2, cublasCgemmStridedBatched, cublasCgemmBatched, CUDA_C_32F,
                CUBLAS_COMPUTE_32F);
AUTOTUNED_TYPED(cublasZgemm_v2, cublasZgemmStridedBatched, cublasZgemmBatched, CUDA_C_64F,
                CUBLAS_COMPUTE_64F);

AUTOTUNED_GEMM(cublasSgemmEx,
               (AUTOTUNED_START, const void* a, cudaDataType a_type, int lda, const void* b,
                cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type,
                int ldc),
               (AUTOTUNED_STARTED, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc), 1, alpha,
               beta, {a, a_type, lda, 0, op_a}, {b, b_type, ldb, 0, op_b}, {c, c_type, ldc},
               CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);

AUTOTUNED_GEMM(cublasGemmEx,
               (AUTOTUNED_START, const void* a, cudaDataType a_type, int lda, const void* b,
                cudaDataType b_type, int ldb, const void* beta, void* c, cudaDataType c_type,
                int ldc, cublasComputeType_t compute, cublasGemmAlgo_t algorithm),
               (AUTOTUNED_STARTED, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute,
                algorithm),
               1, alpha, beta, {a, a_type, lda, 0, op_a}, {b, b_type, ldb, 0, op_b},
               {c, c_type, ldc}, compute, algorithm);

AUTOTUNED_GEMM(cublasGemmStridedBatchedEx,
               (AUTOTUNED_START, const void* a, cudaDataType a_type, int lda, int64_t a_stride,
                const void* b, cudaDataType b_type, int ldb, int64_t b_stride, const void* beta,
                void* c, cudaDataType c_type, int ldc, int64_t c_stride, int batch,
                cublasComputeType_t compute, cublasGemmAlgo_t algorithm),
               (AUTOTUNED_STARTED, a, a_type, lda, a_stride, b, b_type, ldb, b_stride, beta, c,
                c_type, ldc, c_stride, batch, compute, algorithm),
               batch, alpha, beta, {a, a_type, lda, a_stride, op_a},
               {b, b_type, ldb, b_stride, op_b}, {c, c_type, ldc, c_stride}, compute, algorithm);

AUTOTUNED_POINTER_BATCH(cublasGemmBatchedEx,
                        (AUTOTUNED_START, const void* a, cudaDataType a_type, int lda,
                         const void* b, cudaDataType b_type, int ldb, const void* beta, void* c,
                         cudaDataType c_type, int ldc, int batch, cublasComputeType_t compute,
                         cublasGemmAlgo_t algorithm),
                        (AUTOTUNED_STARTED, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc,
                         batch, compute, algorithm));

AUTOTUNED_BOTH("libcublas", cublasSetWorkspace_v2,
               (cublasHandle_t handle, void* data, size_t bytes), (handle, data, bytes), {
                 const cublasStatus_t status = own();
                 NoteWorkspace(BlasOf<kMajor>(), handle,
                               status == CUBLAS_STATUS_SUCCESS ? data : nullptr, bytes);
                 return status;
               });

// Setting the stream takes the workspace away, even if the stream stays the same.
AUTOTUNED_BOTH("libcublas", cublasSetStream_v2, (cublasHandle_t handle, cudaStream_t stream),
               (handle, stream), {
                 NoteWorkspace(BlasOf<kMajor>(), handle, nullptr, 0);
                 return own();
               });

AUTOTUNED_BOTH("libcublas", cublasDestroy_v2, (cublasHandle_t handle), (handle), {
  ForgetHandle(handle);
  return own();
});

AUTOTUNED_BOTH("libcublasLt", cublasLtMatmulAlgoGetHeuristic,
               (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a,
                cublasLtMatrixLayout_t b, cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                cublasLtMatmulPreference_t preference, int most,
                cublasLtMatmulHeuristicResult_t* results, int* count),
               (handle, operation, a, b, c, d, preference, most, results, count), {
                 const cublasStatus_t status = own();
                 if (status == CUBLAS_STATUS_SUCCESS)
                   NoteSuggestions(LtOf<kMajor>(), a, d, preference, most, results, *count);
                 return status;
               });

AUTOTUNED_BOTH("libcublasLt", cublasLtMatmul,
               (cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                const void* a_data, cublasLtMatrixLayout_t a, const void* b_data,
                cublasLtMatrixLayout_t b, const void* beta, const void* c_data,
                cublasLtMatrixLayout_t c, void* d_data, cublasLtMatrixLayout_t d,
                const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                cudaStream_t stream),
               (handle, operation, alpha, a_data, a, b_data, b, beta, c_data, c, d_data, d,
                algorithm, workspace, workspace_bytes, stream),
               {
                 const LtCall call{handle, operation, alpha,     a_data,          a,
                                   b_data, b,         beta,      c_data,          c,
                                   d_data, d,         workspace, workspace_bytes, stream};
                 const auto status = ServeMatmul(LtOf<kMajor>(), call, algorithm);
                 return status ? *status : own();
               });
// NOLINTEND(readability-identifier-naming)

}  // namespace autotune::preload
