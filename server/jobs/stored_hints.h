// Finds hints for a search among the results in the store.
#ifndef SERVER_JOBS_STORED_HINTS_H_
#define SERVER_JOBS_STORED_HINTS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/problem/result_key.h"
#include "autotune/v1/service.pb.h"
#include "storage/sqlite/store.h"

namespace autotune {

// Returns `search` with hints from the store: the leaders of the problem's own `stored` result, of
// its results on other devices and versions, and of the nearest tuned problems. A quick search
// keeps to the library's suggestions, unless it would lose what a short race found. Errors are the
// store's.
absl::StatusOr<v1::SearchOptions> WithStoredHints(Store& store, const Problem& problem,
                                                  const ResultKey& key,
                                                  const std::optional<v1::TuningResult>& stored,
                                                  v1::SearchOptions search);

}  // namespace autotune

#endif  // SERVER_JOBS_STORED_HINTS_H_
