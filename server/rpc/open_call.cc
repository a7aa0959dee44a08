#include "server/rpc/open_call.h"

#include <new>
#include <system_error>
#include <utility>

#include "autotune/base/clock.h"
#include "autotune/base/status.h"

namespace autotune {

Bytes BytesOf(std::string text) {
  auto* owned = new std::string(std::move(text));
  const grpc::Slice slice(
      owned->data(), owned->size(), [](void* self) { delete static_cast<std::string*>(self); },
      owned);
  return {&slice, 1};
}

// The reactor keeps the call alive for as long as gRPC has it.
template <typename Reply>
class OpenCall::Reactor : public Reply {
 public:
  explicit Reactor(std::shared_ptr<OpenCall> call) : call_(std::move(call)) {}

  void OnCancel() override {
    call_->gone_ = true;
    call_->Wake();
  }

  void OnDone() override {
    {
      const std::lock_guard lock(call_->mutex_);
      call_->context_ = nullptr;
    }
    call_->hooks_.closed(call_.get());
    delete this;
  }

 protected:
  const std::shared_ptr<OpenCall> call_;
};

class OpenCall::Writer : public Reactor<StreamReply> {
 public:
  using Reactor::Reactor;

  void OnWriteDone(bool ok) override {
    if (!ok) call_->gone_ = true;
    call_->SetSending(false);
    call_->Schedule();
  }
};

OpenCall::OpenCall(Context& context, ThreadPool& pool, MemoryBudget& budget, const Hooks& hooks)
    : pool_(pool),
      hooks_(hooks),
      caller_{[this] { Wake(); }, [this] { return gone_.load(); }, budget},
      request_memory_(budget),
      event_memory_(budget),
      context_(&context) {}

UnaryReply* OpenCall::StartUnary(MakeStream make_stream, Bytes& response) {
  make_stream_ = std::move(make_stream);
  response_ = &response;
  unary_ = new Reactor<UnaryReply>(shared_from_this());
  Schedule();
  return unary_;
}

StreamReply* OpenCall::StartStream(MakeStream make_stream) {
  make_stream_ = std::move(make_stream);
  writer_ = new Writer(shared_from_this());
  Schedule();
  return writer_;
}

void OpenCall::Wake() {
  const std::lock_guard lock(mutex_);
  woken_ = true;
  if (std::exchange(parked_, false)) Schedule();
}

void OpenCall::Schedule() {
  pool_.Post([self = shared_from_this()] { self->Run(); });
}

void OpenCall::SetSending(bool sending) {
  const std::lock_guard lock(mutex_);
  sending_since_ = sending ? SteadyNow() : absl::InfiniteFuture();
}

void OpenCall::CancelIfStalled(absl::Duration patience) {
  const std::lock_guard lock(mutex_);
  if (context_ != nullptr && SteadyNow() - sending_since_ > patience) context_->TryCancel();
}

absl::StatusOr<Pulled> OpenCall::Advance(std::string& event) {
  if (gone_) return CallerGone();
  try {
    if (stream_ == nullptr) {
      ASSIGN_OR_RETURN(stream_, std::exchange(make_stream_, nullptr)(caller_));
    }
    ASSIGN_OR_RETURN(const Pulled pulled, stream_->Pull(event));
    RETURN_IF_ERROR(event_memory_.Resize(event.size()));
    return pulled;
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("the daemon is out of memory; try again later");
  } catch (const std::system_error& error) {
    return absl::ResourceExhaustedError(absl::StrCat("the daemon is overloaded: ", error.what()));
  }
}

void OpenCall::Run() {
  {
    const std::lock_guard lock(mutex_);
    woken_ = false;
  }
  event_.Clear();
  std::string event;
  const absl::StatusOr<Pulled> pulled = Advance(event);
  if (pulled.ok() && *pulled == Pulled::kWaiting) {
    const std::lock_guard lock(mutex_);
    parked_ = !woken_;
    if (woken_) Schedule();
    return;
  }
  const bool has_event = pulled.ok() && *pulled == Pulled::kEvent;
  SetSending(has_event);
  if (has_event) (writer_ != nullptr ? event_ : *response_) = BytesOf(std::move(event));
  if (has_event && writer_ != nullptr) return writer_->StartWrite(&event_);
  stream_.reset();
  make_stream_ = nullptr;
  request_memory_.ResizeIfSpare(0);
  const grpc::Status status = hooks_.conclude(pulled.status());
  writer_ != nullptr ? writer_->Finish(status) : unary_->Finish(status);
}

}  // namespace autotune
