#include "autotune/base/parallel.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

namespace autotune {

int AvailableCores() {
  cpu_set_t cores;
  const int count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : 1;
  // Past its quota a container is frozen whole, with the thread that measures.
  int64_t quota_us = 0;
  int64_t period_us = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota_us >> period_us)) return count;
  return static_cast<int>(std::clamp<int64_t>(quota_us / period_us, 1, count));
}

absl::Status ParallelFor(size_t tasks, int threads,
                         const std::function<absl::Status(int thread, size_t task)>& body) {
  std::atomic<size_t> next = 0;
  std::mutex mutex;  // Guards first_error.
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
