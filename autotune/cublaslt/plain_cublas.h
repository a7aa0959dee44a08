// Runs plain cuBLAS, which most programs call for a matmul with no epilogue. It is only ever timed.
#ifndef AUTOTUNE_CUBLASLT_PLAIN_CUBLAS_H_
#define AUTOTUNE_CUBLASLT_PLAIN_CUBLAS_H_

#include "absl/status/status.h"
#include "autotune/cublaslt/descriptors.h"

namespace autotune::cublaslt {

// Queues one run with alpha 1, and beta 0 or 1. The matmul must be column-major, with C laid out as
// D and no epilogue. The first call loads the cuBLAS that lies beside the loaded cuBLASLt, so a
// host without one loses only this. Not thread-safe.
absl::Status LaunchWithCublas(const Descriptors& descriptors, const Buffers& buffers,
                              cudaStream_t stream);

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_PLAIN_CUBLAS_H_
