// The line that cuBLASLt logs for a matmul, which the real library writes only with a GPU.
#ifndef AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LT_TRACE_H_
#define AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LT_TRACE_H_

#include "tests/rehearsal/lt_matmul.h"

namespace rehearsal {

// Appends the line, less its pointers, to $CUBLASLT_LOG_FILE, if $CUBLASLT_LOG_LEVEL is 2 or more.
void Trace(const LtMatmul& matmul, const cublasLtMatmulAlgo_t& algo, const void* beta);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LT_TRACE_H_
