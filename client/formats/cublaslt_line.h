// One line of the log that CUBLASLT_LOG_LEVEL turns on.
#ifndef AUTOTUNE_CLIENT_FORMATS_CUBLASLT_LINE_H_
#define AUTOTUNE_CLIENT_FORMATS_CUBLASLT_LINE_H_

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"

namespace autotune {

// Whether it is a matmul's trace, or a heuristic query.
bool HoldsMatmul(absl::string_view line);

// UNIMPLEMENTED says why a sound call cannot be tuned.
absl::StatusOr<Problem> ProblemOfLtLine(absl::string_view line);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_CUBLASLT_LINE_H_
