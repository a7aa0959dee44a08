// A caller that waits for its stream on the test's own thread.
#ifndef TESTS_SUPPORT_REPLY_STREAMS_H_
#define TESTS_SUPPORT_REPLY_STREAMS_H_

#include <optional>
#include <semaphore>

#include "server/reply_stream.h"
#include "tests/support/testing.h"

namespace autotune {

struct TestCaller {
  explicit TestCaller(size_t budget_bytes = MemoryBudget::kDefaultBytes) : budget(budget_bytes) {}

  // Empty at the stream's end.
  template <typename Event>
  std::optional<Event> Next(ReplyStream<Event>& stream) {
    for (Event event;; woken.acquire()) {
      const Pulled pulled = Must(stream.Pull(event));
      if (pulled == Pulled::kEvent) return event;
      if (pulled == Pulled::kEnded) return std::nullopt;
    }
  }

  // Pulls until the stream waits for something other than its next turn.
  template <typename Event>
  void RunUntilIdle(ReplyStream<Event>& stream) {
    for (Event event; Must(stream.Pull(event)) == Pulled::kEvent || woken.try_acquire();)
      event.Clear();
  }

  MemoryBudget budget;
  std::counting_semaphore<> woken{0};
  const Caller caller{[this] { woken.release(); }, [] { return false; }, budget};
};

}  // namespace autotune

#endif  // TESTS_SUPPORT_REPLY_STREAMS_H_
