#include "storage/postgres/cluster_link.h"

namespace autotune {

void ClusterLink::SetUp(bool up) {
  const MutexLock lock(mutex_);
  up_ = up;
  idle_.clear();
  returned_.notify_all();
}

absl::Status ClusterLink::Borrow(const std::function<absl::Status(postgres::Connection&)>& body) {
  constexpr int kMostConnections = 2;
  absl::StatusOr<std::unique_ptr<postgres::Connection>> connection;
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
  if (!connection.ok()) connection = Connect();
  absl::Status status = connection.ok() ? body(**connection) : connection.status();
  const MutexLock lock(mutex_);
  --borrowed_;
  if (absl::IsUnavailable(status)) {
    up_ = false;
  } else if (status.ok()) {
    idle_.push_back(*std::move(connection));
  }
  returned_.notify_all();
  return status;
}

}  // namespace autotune
