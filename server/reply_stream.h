// Calls that wait, for a job or for their reader, without holding a thread.
#ifndef SERVER_REPLY_STREAM_H_
#define SERVER_REPLY_STREAM_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "server/memory_budget.h"

namespace autotune {

// The other end of a call. It outlives the call's stream.
struct Caller {
  // Has the stream pulled again. Any thread may call it, and it never blocks.
  std::function<void()> wake;
  std::function<bool()> gone;
  MemoryBudget& budget;
};

inline absl::Status CallerGone() { return absl::CancelledError("the caller has gone"); }

enum class Pulled : uint8_t {
  kEvent,
  // Nothing comes until the stream wakes its caller.
  kWaiting,
  kEnded,
};

// The events of one call. The next is asked for only once the reader has taken the last, and the
// work stops when the stream is destroyed. Not thread-safe.
template <typename Event>
class ReplyStream {
 public:
  virtual ~ReplyStream() = default;
  // `event` is empty. An error ends the call.
  virtual absl::StatusOr<Pulled> Pull(Event& event) = 0;
};
template <typename Event>
using NewStream = absl::StatusOr<std::unique_ptr<ReplyStream<Event>>>;

// For a call that waits for no job. Each time, it sends a few events and says whether more follow.
template <typename Event>
using Send = std::function<void(const Event&)>;
template <typename Event>
using Refill = std::function<absl::StatusOr<bool>(const Send<Event>&)>;

}  // namespace autotune

#endif  // SERVER_REPLY_STREAM_H_
