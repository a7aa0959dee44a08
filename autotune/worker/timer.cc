#include "autotune/worker/timer.h"

#include <algorithm>

#include "autotune/base/status.h"

namespace autotune {

absl::StatusOr<std::vector<absl::StatusOr<Timing>>> SerialTimer::Time(
    absl::Span<const Job> jobs, const Conditions& conditions) {
  const auto time = [&](const Job& job) -> absl::StatusOr<Timing> {
    if (*job.notes == nullptr) *job.notes = std::make_unique<Notes>();
    double& expected_us = (*job.notes)->expected_us;
    Buffers buffers = conditions.copies[0];
    buffers.workspace_bytes = job.workspace_bytes;
    if (expected_us == 0 || job.runs == 0) {
      ASSIGN_OR_RETURN(Timing first, TimeOne(*job.plan, buffers, conditions, 1, 0));
      expected_us = first.samples_us.at(0);
      if (job.runs == 0) return first;
    }
    ASSIGN_OR_RETURN(Timing timing, TimeOne(*job.plan, buffers, conditions, job.runs, expected_us));
    expected_us = std::ranges::min(timing.samples_us);
    return timing;
  };
  std::vector<absl::StatusOr<Timing>> timings;
  for (const Job& job : jobs) timings.push_back(time(job));
  return timings;
}

}  // namespace autotune
