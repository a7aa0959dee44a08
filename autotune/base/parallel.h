// Spreads a loop over threads, and returns once all of them have finished.
#ifndef AUTOTUNE_BASE_PARALLEL_H_
#define AUTOTUNE_BASE_PARALLEL_H_

#include <cstddef>
#include <functional>

#include "absl/status/status.h"

namespace autotune {

// Returns how many cores this process may use, within its container's quota.
int AvailableCores();

// Calls body(thread, task) for each task in [0, tasks), starting them in order, on up to `threads`
// threads numbered from 0. An error stops further tasks from starting, and is returned.
absl::Status ParallelFor(size_t tasks, int threads,
                         const std::function<absl::Status(int thread, size_t task)>& body);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_PARALLEL_H_
