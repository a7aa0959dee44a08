// What the card's cuBLAS shares with its cuBLASLt.
#ifndef AUTOTUNE_TESTS_REHEARSAL_LT_CALLS_H_
#define AUTOTUNE_TESTS_REHEARSAL_LT_CALLS_H_

#include <cublasLt.h>

#include "tests/rehearsal/lt_space.h"

namespace rehearsal {

// The arguments of cublasLtMatmul.
struct LtCall {
  cublasLtHandle_t handle;
  LtMatmul matmul;
  const void *alpha, *beta, *a, *b, *c;
  void* d;
  // If it is null, the heuristics pick among the kernels that these pointers, this workspace and
  // these reductions allow.
  const cublasLtMatmulAlgo_t* algo;
  Range workspace;
  cudaStream_t stream;
  Heuristics heuristics = Heuristics::kCublasLt;
  uint32_t reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK;
};

// Checks the call, and returns the kernel that it would run.
cublasStatus_t ChooseKernel(const LtCall& call, LtKernel& kernel);

// Runs a kernel that ChooseKernel gave. As in the real libraries, a call to cuBLAS gets here
// without passing any public function of cuBLASLt. The layer for the frameworks replaces this
// function.
extern "C" cublasStatus_t RehearsalLaunchMatmul(const LtCall& call, const LtKernel& kernel);

cublasStatus_t Matmul(const LtCall& call);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_LT_CALLS_H_
