#ifndef AUTOTUNE_SEARCH_CONFIRM_H_
#define AUTOTUNE_SEARCH_CONFIRM_H_

#include "autotune/search/search.h"

namespace autotune {

// As Search, for a problem that has the same candidates as the one behind `earlier`. That search is
// not repeated: what it kept is checked and timed here, beside the library's suggestions, which are
// all that `profiler` need list. The result has the coverage of `earlier`.
absl::StatusOr<v1::TuningResult> Confirm(Profiler& profiler, const v1::TuningResult& earlier,
                                         const v1::SearchOptions& options,
                                         const ProgressCallback& on_progress = nullptr);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_CONFIRM_H_
