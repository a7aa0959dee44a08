// A run's calls to the daemon. One that hangs or has gone costs the run one short wait.
#ifndef AUTOTUNE_CLIENT_RUN_DAEMON_LINK_H_
#define AUTOTUNE_CLIENT_RUN_DAEMON_LINK_H_

#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/v1/service.pb.h"
#include "autotuned/connection.h"

namespace autotune::run {

// Not thread-safe.
class DaemonLink {
 public:
  explicit DaemonLink(Connection& connection) : connection_(connection) {}

  // Whether the daemon answers a call that costs it nothing. Once it has not, this fails at once
  // for a while, and then asks with little patience.
  absl::Status Reach();

  template <typename Response>
  absl::StatusOr<Response> Call(const std::string& method, const Connection::Message& request) {
    RETURN_IF_ERROR(Reach());
    auto response = connection_.Call<Response>(method, request, absl::Now() + kCallPatience);
    if (absl::IsDeadlineExceeded(response.status())) GiveUp(response.status());
    return response;
  }

  // Has the daemon count a use of each problem's answer, which keeps it from `prune --unused-for`.
  absl::Status CountUses(const v1::Target& target, const std::vector<v1::Problem>& problems);

 private:
  static constexpr absl::Duration kCallPatience = absl::Seconds(20);

  void GiveUp(const absl::Status& why);

  Connection& connection_;
  absl::Status fault_;
  absl::Time next_try_ = absl::InfinitePast();
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_DAEMON_LINK_H_
