// Describes tuning jobs and their order, for the daemon's own queue and the cluster's alike.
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

// Returns whether the job has something to measure, given the current result.
bool NeedsMeasuring(const v1::Job& job, const v1::TuningResult& current);

inline absl::Status JobCancelled() { return absl::CancelledError("an operator cancelled the job"); }

// Places a job in a queue. The least position goes first, and the older job wins a tie. A job that
// several callers want has the least of their positions.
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

// Selects which jobs a device takes.
enum class Takes : uint8_t { kAll, kWaitedFor };

// A Demand is what one daemon's callers want for one key.
struct Demand {
  ResultKey key;
  // The job is empty if the callers want nothing any more.
  std::optional<v1::Job> job;
  // The position is the problem's index among its caller's. It is empty if no caller waits.
  std::optional<int64_t> position;
  // The job was queued as background work.
  bool lasting = false;
};

struct QueueLengths {
  int64_t waiting = 0;
  int64_t background = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_RECORDS_JOBS_H_
