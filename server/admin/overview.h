// Reports what the daemon and its cluster are doing. The protos have the contracts. Thread-safe.
#ifndef SERVER_ADMIN_OVERVIEW_H_
#define SERVER_ADMIN_OVERVIEW_H_

#include <cstdint>
#include <map>
#include <vector>

#include "absl/status/statusor.h"
#include "server/admin/reports.h"
#include "server/devices/fleet.h"
#include "server/jobs/job_queue.h"
#include "server/jobs/scheduler.h"
#include "server/monitor.h"

namespace autotune {

class Overview {
 public:
  Overview(Store& store, ClusterLink& link, const Fleet& fleet, const Scheduler& scheduler,
           JobQueue& queue, const Monitor& monitor)
      : store_(store),
        link_(link),
        fleet_(fleet),
        scheduler_(scheduler),
        queue_(queue),
        monitor_(monitor) {}

  // Returns this daemon's own statistics, without waiting for PostgreSQL.
  v1::DaemonStats OwnStats() const;
  v1::StatsResponse Stats() const;
  v1::ListDevicesResponse ListDevices() const;
  absl::StatusOr<v1::ListJobsResponse> ListJobs(const v1::ListJobsRequest& request) const;
  // Counts the jobs for each known model, library and version. The keys have no problem.
  absl::StatusOr<std::map<ResultKey, int64_t>> ClusterBacklog() const;

 private:
  std::vector<v1::DaemonStats> OtherDaemons() const;

  Store& store_;
  ClusterLink& link_;
  const Fleet& fleet_;
  const Scheduler& scheduler_;
  JobQueue& queue_;
  const Monitor& monitor_;
  mutable ReportCounter reports_{store_};
};

}  // namespace autotune

#endif  // SERVER_ADMIN_OVERVIEW_H_
