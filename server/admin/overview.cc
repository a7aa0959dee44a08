#include "server/admin/overview.h"

#include "autotune/base/status.h"
#include "server/calls.h"
#include "storage/postgres/cluster_jobs.h"
#include "storage/postgres/cluster_registry.h"
#include "storage/postgres/skipped_rows.h"
#include "storage/sqlite/queries.h"

namespace autotune {

// Returns no daemons while the cluster cannot be reached.
std::vector<v1::DaemonStats> Overview::OtherDaemons() const {
  return link_
      .With([&](postgres::Connection& connection) {
        return cluster::LiveDaemons(connection, link_.daemon());
      })
      .value_or(std::vector<v1::DaemonStats>());
}

v1::DaemonStats Overview::OwnStats() const {
  v1::DaemonStats stats = monitor_.Counts();
  // A private daemon starts a worker for a library after the first miss.
  auto& missing = *stats.mutable_missing_libraries();
  missing.erase(std::remove_if(missing.begin(), missing.end(),
                               [&](const v1::DaemonStats::MissingLibrary& each) {
                                 return fleet_
                                     .CanMeasure({"", each.device(), each.library().name(),
                                                  each.library().version()})
                                     .ok();
                               }),
                missing.end());
  stats.set_name(link_.daemon());
  stats.set_version(AUTOTUNE_VERSION);
  if (link_.configured())
    stats.set_cluster(link_.up() ? v1::DaemonStats::CONNECTED : v1::DaemonStats::DISCONNECTED);
  for (RemoteDevice* device : fleet_.own()) {
    v1::DaemonStats::Instance& instance = *stats.add_instances();
    instance.set_name(device->name());
    *instance.mutable_device() = device->description();
    instance.set_measures(device->measures());
    instance.set_fault(std::string(device->fault().message()));
    if (fleet_.reservations().Holds(device->uuid())) instance.set_reserved(true);
  }
  for (const std::string& uuid : fleet_.reservations().Own()) stats.add_reserved_uuids(uuid);
  if (link_.configured()) stats.set_shares_uses(true);
  for (auto& [status, claim] : scheduler_.Running()) {
    if (claim != 0) status.set_id(claim);
    *stats.add_running() = std::move(status);
  }
  const QueueLengths lengths = scheduler_.Lengths();
  stats.set_waiting_jobs(lengths.waiting);
  stats.set_background_jobs(lengths.background);
  stats.set_max_jobs(static_cast<int64_t>(scheduler_.max_jobs()));
  stats.set_store_bytes(store_.database().SizeBytes());
  // A store that cannot be read shows in its count of errors, and hides nothing else.
  Snapshot::Take(store_, [&](Snapshot& snapshot) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t answers, snapshot.CountAnswers());
    stats.set_answers(answers);
    ASSIGN_OR_RETURN(const int64_t unshared, link_.configured() ? snapshot.CountUnshared() : 0);
    stats.set_provisional(unshared);
    ASSIGN_OR_RETURN(const int64_t lost, snapshot.CountLosses());
    if (lost > 0) stats.set_lost_records(lost);
    return absl::OkStatus();
  }).IgnoreError();
  for (const auto& [tuner, count] : reports_.Counts())
    (*stats.mutable_tuners())[tuner].set_stored(count);
  stats.set_storage_errors(store_.database().errors());
  if (const absl::Status fault = store_.database().fault(); !fault.ok())
    stats.set_store_fault(std::string(fault.message()));
  if (store_.database().repairs() > 0) stats.set_repairs(store_.database().repairs());
  if (cluster::SkippedRows() > 0) stats.set_skipped_rows(cluster::SkippedRows());
  return stats;
}

v1::StatsResponse Overview::Stats() const {
  v1::StatsResponse response;
  *response.add_daemons() = OwnStats();
  for (v1::DaemonStats& other : OtherDaemons()) *response.add_daemons() = std::move(other);
  const QueueLengths lengths = queue_.Lengths();
  response.set_waiting_jobs(lengths.waiting);
  response.set_background_jobs(lengths.background);
  Summarize(response);
  return response;
}

v1::ListDevicesResponse Overview::ListDevices() const {
  std::vector<CatalogEntry> entries = fleet_.Entries();
  std::multimap<std::string, std::string> faults;
  for (RemoteDevice* device : fleet_.own()) {
    if (const absl::Status fault = device->fault(); !fault.ok())
      faults.emplace(ModelOf(device->description()), fault.message());
  }
  for (const v1::DaemonStats& daemon : OtherDaemons()) {
    for (const v1::DaemonStats::Instance& instance : daemon.instances()) {
      if (!instance.measures()) continue;
      entries.push_back(
          {instance.device(), v1::DeviceStatus::CLUSTER, daemon.name() + " " + instance.name()});
      if (!instance.fault().empty())
        faults.emplace(ModelOf(instance.device()), daemon.name() + ": " + instance.fault());
    }
  }
  v1::ListDevicesResponse response;
  for (v1::DeviceStatus& model : ListModels(std::move(entries))) {
    for (auto [fault, last] = faults.equal_range(model.model()); fault != last; ++fault)
      model.add_faults(fault->second);
    *response.add_devices() = std::move(model);
  }
  return response;
}

absl::StatusOr<v1::ListJobsResponse> Overview::ListJobs(const v1::ListJobsRequest& request) const {
  ASSIGN_OR_RETURN(const int limit, LimitOr(request.limit(), 100));
  return queue_.List(limit);
}

absl::StatusOr<std::map<ResultKey, int64_t>> Overview::ClusterBacklog() const {
  ASSIGN_OR_RETURN(auto counts, link_.With(cluster::CountJobsByDevice));
  for (const CatalogEntry& entry : fleet_.Entries()) {
    for (const v1::Library& library : entry.device.libraries()) {
      counts.try_emplace({"", ModelOf(entry.device), library.name(), library.version()});
    }
  }
  return counts;
}

}  // namespace autotune
