// ClusterLink owns a daemon's few connections to PostgreSQL, and knows whether they are worth
// trying. Thread-safe.
#ifndef STORAGE_POSTGRES_CLUSTER_LINK_H_
#define STORAGE_POSTGRES_CLUSTER_LINK_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "storage/postgres/postgres.h"

namespace autotune {

class ClusterLink {
 public:
  // An empty `url` stands for a daemon with no cluster, whose link is never up.
  ClusterLink(std::string url, std::string daemon, absl::Duration lease)
      : url_(std::move(url)), daemon_(std::move(daemon)), lease_(lease) {}

  bool configured() const { return !url_.empty(); }
  bool up() const { return up_; }
  const std::string& daemon() const { return daemon_; }
  absl::Duration lease() const { return lease_; }

  // Returns body(connection). While the link is down it fails at once, with UNAVAILABLE, so that
  // only the first caller of an outage waits. UNAVAILABLE takes the link down. `body` runs a
  // second time if a connection turns out to have been closed while it was idle.
  template <typename Body>
  auto With(const Body& body) {
    std::invoke_result_t<Body, postgres::Connection&> result = absl::UnknownError("");
    const absl::Status status = Borrow(
        [&](postgres::Connection& connection) { return StatusIn(result = body(connection)); });
    if (!status.ok()) result = status;
    return result;
  }

  // Connect and SetUp are for the thread that keeps the daemon in step with the cluster.
  absl::StatusOr<std::unique_ptr<postgres::Connection>> Connect() const {
    return postgres::Connection::Open(url_);
  }
  // Going down waits for the calls under way, so that no reply of the old server comes later.
  void SetUp(bool up);

 private:
  static absl::Status StatusIn(const absl::Status& status) { return status; }
  template <typename T>
  static absl::Status StatusIn(const absl::StatusOr<T>& value) {
    return value.status();
  }
  absl::Status Borrow(const std::function<absl::Status(postgres::Connection&)>& body);

  const std::string url_;
  const std::string daemon_;
  const absl::Duration lease_;
  std::atomic<bool> up_ = false;
  Mutex mutex_;
  std::condition_variable_any returned_;
  int borrowed_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<std::unique_ptr<postgres::Connection>> idle_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune

#endif  // STORAGE_POSTGRES_CLUSTER_LINK_H_
