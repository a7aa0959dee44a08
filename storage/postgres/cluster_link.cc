#include "storage/postgres/cluster_link.h"

namespace autotune {

void ClusterLink::SetUp(bool up) {
  const std::lock_guard lock(mutex_);
  up_ = up;
  idle_.clear();
  returned_.notify_all();
}

absl::Status ClusterLink::Borrow(const std::function<absl::Status(postgres::Connection&)>& body) {
  constexpr int kMostConnections = 2;
  std::unique_lock lock(mutex_);
  returned_.wait(lock, [&] { return !up_ || borrowed_ < kMostConnections; });
  if (!up_) return absl::UnavailableError("the cluster's PostgreSQL cannot be reached");
  ++borrowed_;
  absl::StatusOr<std::unique_ptr<postgres::Connection>> connection;
  if (!idle_.empty()) {
    connection = std::move(idle_.back());
    idle_.pop_back();
  }
  lock.unlock();
  if (!connection.ok()) connection = Connect();
  absl::Status status = connection.ok() ? body(**connection) : connection.status();
  lock.lock();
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
