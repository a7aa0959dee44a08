// Turns each form in which a handler may give its reply into a stream of encoded events.
#ifndef SERVER_RPC_ENCODED_STREAMS_H_
#define SERVER_RPC_ENCODED_STREAMS_H_

#include <google/protobuf/message_lite.h>

#include <deque>
#include <memory>
#include <string>
#include <utility>

#include "autotune/base/status.h"
#include "server/reply_stream.h"

namespace autotune {
namespace encoded_feeds {

class OneReply : public ReplyStream<std::string> {
 public:
  explicit OneReply(std::string reply) : reply_(std::move(reply)) {}

  absl::StatusOr<Pulled> Pull(std::string& event) override {
    event = std::move(reply_);
    return Pulled::kEvent;
  }

 private:
  std::string reply_;
};

template <typename Event>
class Encoding : public ReplyStream<std::string> {
 public:
  explicit Encoding(std::unique_ptr<ReplyStream<Event>> inner) : inner_(std::move(inner)) {}

  absl::StatusOr<Pulled> Pull(std::string& bytes) override {
    Event event;
    ASSIGN_OR_RETURN(const Pulled pulled, inner_->Pull(event));
    if (pulled == Pulled::kEvent) bytes = event.SerializeAsString();
    return pulled;
  }

 private:
  const std::unique_ptr<ReplyStream<Event>> inner_;
};

template <typename Event>
class Refilling : public ReplyStream<std::string> {
 public:
  Refilling(Refill<Event> refill, const Caller& caller)
      : refill_(std::move(refill)), caller_(caller), memory_(caller.budget) {}

  absl::StatusOr<Pulled> Pull(std::string& event) override {
    const auto keep = [&](const Event& sent) {
      bytes_ += events_.emplace_back(sent.SerializeAsString()).size();
    };
    while (events_.empty() && more_) {
      if (caller_.gone()) return CallerGone();
      ASSIGN_OR_RETURN(more_, refill_(keep));
    }
    if (events_.empty()) return Pulled::kEnded;
    event = std::move(events_.front());
    events_.pop_front();
    RETURN_IF_ERROR(memory_.Resize(bytes_ -= event.size()));
    return Pulled::kEvent;
  }

 private:
  Refill<Event> refill_;
  const Caller& caller_;
  MemoryBudget::Share memory_;
  std::deque<std::string> events_;
  size_t bytes_ = 0;
  bool more_ = true;
};

}  // namespace encoded_feeds

inline NewStream<std::string> EncodedStream(std::string reply, const Caller& /*caller*/) {
  return std::make_unique<encoded_feeds::OneReply>(std::move(reply));
}

inline NewStream<std::string> EncodedStream(const google::protobuf::MessageLite& reply,
                                            const Caller& caller) {
  return EncodedStream(reply.SerializeAsString(), caller);
}

template <typename Event>
NewStream<std::string> EncodedStream(std::unique_ptr<ReplyStream<Event>> stream,
                                     const Caller& /*caller*/) {
  return std::make_unique<encoded_feeds::Encoding<Event>>(std::move(stream));
}

template <typename Event>
NewStream<std::string> EncodedStream(Refill<Event> refill, const Caller& caller) {
  return std::make_unique<encoded_feeds::Refilling<Event>>(std::move(refill), caller);
}

template <typename Reply>
NewStream<std::string> EncodedStream(absl::StatusOr<Reply> reply, const Caller& caller) {
  RETURN_IF_ERROR(reply.status());
  return EncodedStream(*std::move(reply), caller);
}

}  // namespace autotune

#endif  // SERVER_RPC_ENCODED_STREAMS_H_
