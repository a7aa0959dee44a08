#include "storage/postgres/cluster_link.h"

#include "absl/cleanup/cleanup.h"
#include "autotune/base/clock.h"

namespace autotune {

void ClusterLink::SetUp(bool up) {
  const MutexLock lock(mutex_);
  up_ = up;
  returned_.notify_all();
  while (!up && borrowed_ > 0) returned_.wait(mutex_);
  idle_.clear();
}

absl::Status ClusterLink::Borrow(const std::function<absl::Status(postgres::Connection&)>& body) {
  constexpr int kMostConnections = 2;
  std::unique_ptr<postgres::Connection> connection;
  {
    const MutexLock lock(mutex_);
    while (up_ && borrowed_ == kMostConnections) returned_.wait(mutex_);
    if (!up_) return absl::UnavailableError("the cluster's PostgreSQL cannot be reached");
    ++borrowed_;
    if (!idle_.empty()) {
      connection = std::move(idle_.back());
      idle_.pop_back();
    }
  }
  absl::Status status = absl::UnknownError("");
  const absl::Cleanup give_back = [&] {
    const MutexLock lock(mutex_);
    --borrowed_;
    if (absl::IsUnavailable(status)) up_ = false;
    if (status.ok()) idle_.push_back(std::move(connection));
    returned_.notify_all();
  };
  if (connection != nullptr) {
    const absl::Time start = SteadyNow();
    status = body(*connection);
    // A closed connection fails at once. After a timeout, the caller has waited long enough.
    if (!absl::IsUnavailable(status) || SteadyNow() - start > absl::Seconds(1)) return status;
  }
  auto fresh = Connect();
  if (!fresh.ok()) return status = fresh.status();
  connection = *std::move(fresh);
  return status = body(*connection);
}

}  // namespace autotune
