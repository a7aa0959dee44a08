// The line that cuBLASLt logs for a matmul, which the real library writes only with a GPU.
#ifndef AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LT_TRACE_H_
#define AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LT_TRACE_H_

#include "tests/rehearsal/lt_calls.h"

namespace rehearsal {

// Appends the line, less its pointers, to $CUBLASLT_LOG_FILE, if $CUBLASLT_LOG_LEVEL is 2 or more.
void Trace(const LtCall& call, const LtConfig& config);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LT_TRACE_H_
