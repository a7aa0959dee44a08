// A ReplyStream lets a call wait, for a job or for its reader, without holding a thread. The work
// stops when the stream is destroyed. Not thread-safe.
//
//   v1::TuneEvent event;
//   ASSIGN_OR_RETURN(const Pulled pulled, stream->Pull(event));
//   if (pulled == Pulled::kEvent) send(event);  // After kWaiting, pull again on Caller::wake.
#ifndef SERVER_REPLY_STREAM_H_
#define SERVER_REPLY_STREAM_H_

#include <cstdint>
#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "server/memory_budget.h"

namespace autotune {

// Caller is the other end of a call. It outlives the call's stream.
struct Caller {
  // Asks for the stream to be pulled again. Any thread may call it, and it never blocks.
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

// Yields the events of one call. The next is pulled only once the reader has taken the last.
template <typename Event>
class ReplyStream {
 public:
  virtual ~ReplyStream() = default;
  // Fills in `event`, which must be empty, if it returns kEvent. An error ends the call.
  virtual absl::StatusOr<Pulled> Pull(Event& event) = 0;
};
template <typename Event>
using NewStream = absl::StatusOr<std::unique_ptr<ReplyStream<Event>>>;

// A Refill serves a call that waits for no job. It sends a few events and says if more follow.
template <typename Event>
using Send = std::function<void(const Event&)>;
template <typename Event>
using Refill = std::function<absl::StatusOr<bool>(const Send<Event>&)>;

}  // namespace autotune

#endif  // SERVER_REPLY_STREAM_H_
