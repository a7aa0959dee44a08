// Reuses the search of one problem for another that has the same candidates.
#ifndef AUTOTUNE_SEARCH_CONFIRM_H_
#define AUTOTUNE_SEARCH_CONFIRM_H_

#include "autotune/search/search.h"

namespace autotune {

// Works like Search, but checks and times only what `earlier` kept, beside the library's
// suggestions, which are all that `profiler` need list. The result has the coverage of `earlier`,
// unless it was cut short or kept nothing.
absl::StatusOr<v1::TuningResult> Confirm(Profiler& profiler, const v1::TuningResult& earlier,
                                         const v1::SearchOptions& options,
                                         const ProgressCallback& on_progress = nullptr);

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_CONFIRM_H_
