// Makes a run's calls to the daemon. A daemon that hangs or has gone costs the run one short wait.
#ifndef AUTOTUNE_CLIENT_RUN_DAEMON_LINK_H_
#define AUTOTUNE_CLIENT_RUN_DAEMON_LINK_H_

#include <string>

#include "absl/time/clock.h"
#include "autotune/base/mutex.h"
#include "autotune/base/status.h"
#include "autotuned/connection.h"

namespace autotune::run {

// Thread-safe.
class DaemonLink {
 public:
  explicit DaemonLink(Connection& connection) : connection_(connection) {}

  // Checks that the daemon answers a cheap call. After a failure, this fails at once for 30
  // seconds, and then asks with a shorter deadline.
  absl::Status Reach();
  // Waits a moment for gRPC to connect to a daemon that has just been started.
  void Reconnect();
  // Returns why the daemon was given up, or OK if it was not or Reach has succeeded since.
  absl::Status fault() const;

  // Makes a call that the daemon answers quickly. It fails at once while there is a fault.
  template <typename Response>
  absl::StatusOr<Response> Ask(const std::string& method, const Connection::Message& request) {
    RETURN_IF_ERROR(fault());
    return Send<Response>(method, request, kShortPatience);
  }

  // Makes a call that may take the daemon some seconds.
  template <typename Response>
  absl::StatusOr<Response> Call(const std::string& method, const Connection::Message& request) {
    RETURN_IF_ERROR(Reach());
    return Send<Response>(method, request, absl::Seconds(20));
  }

 private:
  static constexpr absl::Duration kShortPatience = absl::Seconds(3);

  template <typename Response>
  absl::StatusOr<Response> Send(const std::string& method, const Connection::Message& request,
                                absl::Duration patience) {
    auto response = connection_.Call<Response>(method, request, absl::Now() + patience);
    if (!absl::IsDeadlineExceeded(response.status()) && !absl::IsUnavailable(response.status()))
      return response;
    return SetFault(response.status());
  }
  // Returns the fault in words for the user.
  absl::Status SetFault(const absl::Status& fault);

  Connection& connection_;
  mutable Mutex mutex_;
  absl::Status fault_ ABSL_GUARDED_BY(mutex_);
  absl::Time next_try_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_DAEMON_LINK_H_
