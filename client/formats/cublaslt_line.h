// Parses one line of the log that CUBLASLT_LOG_LEVEL turns on.
#ifndef AUTOTUNE_CLIENT_FORMATS_CUBLASLT_LINE_H_
#define AUTOTUNE_CLIENT_FORMATS_CUBLASLT_LINE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"

namespace autotune {

// Returns whether the text has such a line. The header may be absent, as in a logger callback.
bool IsLtLog(absl::string_view text);

// Returns whether `start` is a line of the log that has not ended, and `next` looks like its rest.
bool ContinuesLtLine(absl::string_view start, absl::string_view next);

// Returns the matmul traces and heuristic queries in a line. Threads may write several on one.
std::vector<absl::string_view> LtCallsIn(absl::string_view line);

// Parses one result of LtCallsIn. UNIMPLEMENTED means that a valid call cannot be tuned.
absl::StatusOr<Problem> ProblemOfLtLine(absl::string_view line);

}  // namespace autotune

#endif  // AUTOTUNE_CLIENT_FORMATS_CUBLASLT_LINE_H_
