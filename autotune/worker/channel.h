// Channel carries length-prefixed messages between the daemon and a worker, over a stream socket
// that it owns. UNAVAILABLE means that the other end has gone. One thread may send while another
// receives.
#ifndef AUTOTUNE_WORKER_CHANNEL_H_
#define AUTOTUNE_WORKER_CHANNEL_H_

#include <string>

#include "absl/status/status.h"
#include "absl/time/time.h"
#include "autotune/v1/worker.pb.h"

namespace autotune {

// A worker finds its daemon on this file descriptor. Standard output is no good for that, since
// libraries print to it.
inline constexpr int kWorkerFd = 3;

class Channel {
 public:
  explicit Channel(int fd) : fd_(fd) {}
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  absl::Status Send(const google::protobuf::MessageLite& message) const;
  // `deadline` is by SteadyNow. DEADLINE_EXCEEDED loses nothing, so Receive can be called again.
  absl::Status Receive(google::protobuf::MessageLite& message, absl::Time deadline);

  // Blocks until the other end has gone.
  void WaitForHangUp() const;

 private:
  const int fd_;
  std::string received_;
};

void SetError(wire::Reply& reply, const absl::Status& status);
absl::Status ErrorOf(const wire::Reply& reply);

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_CHANNEL_H_
