// What the daemon's own queue and the cluster's both know of a job.

#ifndef AUTOTUNE_RECORDS_JOBS_H_
#define AUTOTUNE_RECORDS_JOBS_H_

#include <compare>
#include <cstdint>
#include <optional>

#include "absl/status/status.h"
#include "autotune/answer/answers.h"
#include "autotune/v1/admin.pb.h"

namespace autotune {

v1::Job JobOf(const ScopedProblem& scoped, const v1::SearchOptions& search);
ResultKey KeyOf(const v1::Job& job);

// Orders the jobs for one key by how much they ask for.
int64_t Fullness(const v1::Job& job);
int64_t Fullness(const v1::SearchOptions& search);

// Whether the job has something to measure, given the current result.
bool NeedsMeasuring(const v1::Job& job, const v1::TuningResult& current);

inline absl::Status JobCancelled() { return absl::CancelledError("an operator cancelled the job"); }

// Where a job stands in a queue, the daemon's or the cluster's. The least goes first, and of equals
// the older job. A job that several want has the least of their places.
struct QueuePosition {
  bool background = true;
  int64_t turn = 0;

  auto operator<=>(const QueuePosition&) const = default;
};

// A caller's problems take successive turns, starting from that of the queue's `head`. So one
// caller's thousands of problems and another's few are served alike. `position` is the problem's
// among its caller's, and is empty for background work, which goes last.
inline QueuePosition QueuePositionFor(std::optional<int64_t> position, QueuePosition head) {
  return position ? QueuePosition{false, head.turn + *position} : QueuePosition{};
}

// Which jobs a device takes.
enum class Takes : uint8_t { kAll, kWaitedFor };

// What one daemon's callers want for one key.
struct Demand {
  ResultKey key;
  // Empty if they want nothing any more.
  std::optional<v1::Job> job;
  // Among its caller's problems. Empty if no caller waits.
  std::optional<int64_t> position;
  // It was queued as background work.
  bool lasting = false;
};

struct QueueLengths {
  int64_t waiting = 0;
  int64_t background = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_RECORDS_JOBS_H_
