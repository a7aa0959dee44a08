#include "autotune/worker/channel.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstring>

#include "autotune/base/clock.h"

namespace autotune {
namespace {

using Length = uint32_t;
constexpr Length kLongestMessage = 64 << 20;

absl::Status Gone() { return absl::UnavailableError("the other process has gone"); }

}  // namespace

Channel::~Channel() { close(fd_); }

absl::Status Channel::Send(const google::protobuf::MessageLite& message) const {
  const auto length = static_cast<Length>(message.ByteSizeLong());
  std::string bytes(reinterpret_cast<const char*>(&length), sizeof(length));
  if (!message.AppendToString(&bytes)) return absl::InternalError("a message is over 2 GiB");
  for (size_t sent = 0; sent < bytes.size();) {
    const ssize_t count = send(fd_, bytes.data() + sent, bytes.size() - sent, MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return Gone();
    sent += std::max<ssize_t>(count, 0);
  }
  return absl::OkStatus();
}

absl::Status Channel::Receive(google::protobuf::MessageLite& message, absl::Time deadline) {
  for (;;) {
    if (Length length = 0; received_.size() >= sizeof(length)) {
      std::memcpy(&length, received_.data(), sizeof(length));
      if (length > kLongestMessage) return Gone();
      if (received_.size() >= sizeof(length) + length) {
        const bool parsed =
            message.ParseFromArray(received_.data() + sizeof(length), static_cast<int>(length));
        received_.erase(0, sizeof(length) + length);
        return parsed ? absl::OkStatus() : Gone();
      }
    }
    const timespec wait =
        absl::ToTimespec(std::clamp(deadline - SteadyNow(), absl::ZeroDuration(), absl::Hours(1)));
    pollfd readable{fd_, POLLIN, 0};
    const int ready = ppoll(&readable, 1, &wait, nullptr);
    if (ready == 0 && SteadyNow() >= deadline)
      return absl::DeadlineExceededError("no reply in time");
    if (ready <= 0) continue;
    std::array<char, 1 << 16> chunk;
    const ssize_t count = recv(fd_, chunk.data(), chunk.size(), 0);
    if (count == 0 || (count < 0 && errno != EINTR)) return Gone();
    received_.append(chunk.data(), std::max<ssize_t>(count, 0));
  }
}

void Channel::WaitForHangUp() const {
  pollfd hang_up{fd_, POLLRDHUP, 0};
  while (poll(&hang_up, 1, -1) <= 0) {
  }
}

void SetError(wire::Reply& reply, const absl::Status& status) {
  reply.set_error_code(static_cast<int>(status.code()));
  reply.set_error(std::string(status.message()));
}

absl::Status ErrorOf(const wire::Reply& reply) {
  return {static_cast<absl::StatusCode>(reply.error_code()), reply.error()};
}

}  // namespace autotune
