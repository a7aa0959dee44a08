#ifndef AUTOTUNE_BASE_PARALLEL_H_
#define AUTOTUNE_BASE_PARALLEL_H_

#include <cstddef>
#include <functional>

#include "absl/status/status.h"

namespace autotune {

// The cores that this process may run on, as far as its container's quota goes.
int AvailableCores();

// Calls body(thread, task) for each task in [0, tasks), starting them in order, on up to `threads`
// threads numbered from 0. An error stops further tasks from starting, and is returned.
absl::Status ParallelFor(size_t tasks, int threads,
                         const std::function<absl::Status(int thread, size_t task)>& body);

}  // namespace autotune

#endif  // AUTOTUNE_BASE_PARALLEL_H_
