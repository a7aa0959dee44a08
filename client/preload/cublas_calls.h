// Holds the arguments of a program's cuBLAS and cuBLASLt matmuls, and describes each to `run`.
#ifndef AUTOTUNE_CLIENT_PRELOAD_CUBLAS_CALLS_H_
#define AUTOTUNE_CLIENT_PRELOAD_CUBLAS_CALLS_H_

#include <array>
#include <cstdint>

#include "client/preload/calls.h"
#include "client/preload/cublas_real.h"

namespace autotune::preload {

// If there is a reason to leave the call alone, `call` may be all zeros.
struct Description {
  MatmulCall call;
  Reason reason;
};

// Holds the arguments of cublasLtMatmul, in their order, apart from the algorithm.
struct LtCall {
  // `reduction_mask` has the schemes that the program allows.
  Description Describe(const Lt& lt, uint32_t reduction_mask) const;

  cublasStatus_t Run(const Lt& lt, const cublasLtMatmulAlgo_t* algorithm) const {
    return lt.matmul(handle, operation, alpha, a_data, a, b_data, b, beta, c_data, c, d_data, d,
                     algorithm, workspace, workspace_bytes, stream);
  }

  cublasLtHandle_t handle;
  cublasLtMatmulDesc_t operation;
  const void* alpha;
  const void* a_data;
  cublasLtMatrixLayout_t a;
  const void* b_data;
  cublasLtMatrixLayout_t b;
  const void* beta;
  const void* c_data;
  cublasLtMatrixLayout_t c;
  void* d_data;
  cublasLtMatrixLayout_t d;
  void* workspace;
  size_t workspace_bytes;
  cudaStream_t stream;
};

// Holds the descriptors that cuBLASLt needs in order to run a classic call.
struct GemmDescriptors {
  // A later release of the library reads more bytes than this header gives a descriptor.
  template <typename Opaque>
  struct Padded : Opaque {
    std::array<uint64_t, 32> zeros;
  };

  Padded<cublasLtMatmulDescOpaque_t> operation;
  Padded<cublasLtMatrixLayoutOpaque_t> a, b, c;
};

// Holds a classic call, such as cublasSgemm, as the arguments of cublasGemmStridedBatchedEx.
struct GemmCall {
  struct Operand {
    const void* data;
    cudaDataType type;
    int ld;
    int64_t batch_stride;
    cublasOperation_t operation = CUBLAS_OP_N;
  };

  // Also reads the handle's stream, and forgets a workspace that was given for another stream.
  Description Describe(const Blas& blas);

  // Returns whether cuBLASLt made the descriptors. `described` is the result of Describe.
  bool MakeDescriptors(const Lt& lt, const MatmulCall& described, GemmDescriptors& made) const;
  // cuBLASLt does not change the descriptors, so threads can share them.
  LtCall AsLtCall(GemmDescriptors& descriptors) const;

  cublasHandle_t handle;
  int m, n, k, batch;
  const void* alpha;
  const void* beta;
  Operand a, b, c;
  cublasComputeType_t compute;
  cublasGemmAlgo_t algorithm;

  // This is the state of the handle that cublasSetWorkspace set, for which cuBLAS has no getter.
  struct Workspace {
    void* data;
    size_t bytes;
    cudaStream_t stream;
  } workspace;
};

cudaDataType CudaTypeOf(Type type);
int64_t BytesOf(Type type);
cublasComputeType_t ComputeTypeOf(const MatmulCall& call);

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_CUBLAS_CALLS_H_
