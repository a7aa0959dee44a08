#include "autotune/base/parallel.h"

#include <sched.h>

#include <atomic>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace autotune {

int AvailableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

absl::Status ParallelFor(size_t tasks, int threads,
                         const std::function<absl::Status(int thread, size_t task)>& body) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;
  absl::Status first_error;
  const auto work = [&](int thread) {
    for (size_t task = next++; task < tasks; task = next++) {
      if (const absl::Status status = body(thread, task); !status.ok()) {
        next = tasks;
        const std::lock_guard lock(mutex);
        first_error.Update(status);
      }
    }
  };
  std::vector<std::jthread> others;
  for (int thread = 1; thread < threads && std::cmp_less(thread, tasks); ++thread) {
    others.emplace_back(work, thread);
  }
  work(0);
  others.clear();
  return first_error;
}

}  // namespace autotune
