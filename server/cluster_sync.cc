#include "server/cluster_sync.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "server/inspect.h"
#include "storage/cluster_jobs.h"
#include "storage/cluster_records.h"
#include "storage/cluster_registry.h"
#include "storage/cluster_schema.h"

namespace autotune {
namespace {

constexpr int kBatch = 500;
constexpr absl::Duration kIdleWait = absl::Milliseconds(25);
constexpr absl::Duration kProgressPeriod = absl::Milliseconds(250);
constexpr absl::Duration kRetryPeriod = absl::Milliseconds(500);

}  // namespace

absl::Status ClusterSync::Start() {
  if (!node_.link.configured()) return absl::OkStatus();
  absl::Status status = Step();
  if (absl::IsFailedPrecondition(status)) return status;
  if (!status.ok()) Disconnect(status);
  thread_ = std::jthread([this](const std::stop_token& stop) { Loop(stop); });
  return absl::OkStatus();
}

void ClusterSync::Loop(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    if (const absl::Status status = Step(); !status.ok()) {
      Disconnect(status);
      absl::SleepFor(kRetryPeriod);
    }
  }
  if (connection_ == nullptr) return;
  cluster::Publish(*connection_, node_.link.daemon(), node_.scheduler.TakeChanges(10'000))
      .IgnoreError();
  cluster::Leave(*connection_, node_.link.daemon()).IgnoreError();
}

absl::Status ClusterSync::Connect() {
  ASSIGN_OR_RETURN(connection_, node_.link.Connect());
  ASSIGN_OR_RETURN(const Store::Position known, node_.store.CopiedSoFar());
  ASSIGN_OR_RETURN(const std::string log, cluster::Enter(*connection_, known.log, known.cursor));
  ASSIGN_OR_RETURN(cursor_, node_.store.Join(log));
  std::vector<v1::Device> own;
  for (const auto& device : node_.fleet.own()) own.push_back(device->description());
  if (!own.empty()) RETURN_IF_ERROR(cluster::Introduce(*connection_, own));
  knows_devices_ = false;
  node_.scheduler.MarkAllChanged();
  log_has_more_ = may_have_unshared_ = busy_ = true;
  next_beat_ = next_progress_ = absl::InfinitePast();
  return absl::OkStatus();
}

void ClusterSync::Disconnect(const absl::Status& why) {
  if (why != std::exchange(last_error_, why))
    spdlog::warn("going on without the cluster: {}", std::string(why.message()));
  connection_.reset();
  node_.link.SetUp(false);
  node_.scheduler.Wake();
  // Callers that wait for another daemon's device sit out a short outage.
  if (SteadyNow() - last_contact_ > node_.link.lease()) node_.fleet.SetClusterDevices({});
}

absl::Status ClusterSync::Step() {
  const bool fresh = connection_ == nullptr;
  if (fresh) {
    RETURN_IF_ERROR(Connect());
  } else if (!node_.link.up()) {
    return absl::UnavailableError("a request to PostgreSQL failed");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> channels,
                   connection_->Notifications(busy_ ? absl::ZeroDuration() : kIdleWait));
  const auto heard = [&](const char* channel) { return std::ranges::count(channels, channel) > 0; };
  if (heard(cluster::kJobsChannel)) node_.scheduler.Wake();
  if (!std::exchange(knows_devices_, true) || heard(cluster::kDevicesChannel)) {
    ASSIGN_OR_RETURN(std::vector<v1::Device> known, cluster::KnownDevices(*connection_));
    node_.fleet.SetKnownDevices(std::move(known));
  }
  log_has_more_ |= heard(cluster::kRecordsChannel);

  RETURN_IF_ERROR(ExchangeRecords());
  const std::vector<Demand> demands = node_.scheduler.TakeChanges(kBatch);
  if (!demands.empty()) RETURN_IF_ERROR(Publish(demands));
  had_jobs_ |= !demands.empty();
  // It comes after the writes, so that a daemon whose disk is full offers no devices.
  if (heard(cluster::kDevicesChannel) || SteadyNow() >= next_beat_) RETURN_IF_ERROR(Beat());
  const bool progress_due = SteadyNow() >= next_progress_;
  if (progress_due) {
    next_progress_ = SteadyNow() + std::min(kProgressPeriod, node_.link.lease() / 5);
    RETURN_IF_ERROR(RenewLeases());
  }
  if (progress_due || heard(cluster::kOutcomesChannel)) RETURN_IF_ERROR(FollowJobs());
  busy_ = log_has_more_ || may_have_unshared_ || demands.size() == kBatch;

  if (fresh) {
    last_error_ = absl::OkStatus();
    node_.link.SetUp(true);
    node_.scheduler.Wake();
    spdlog::info("in the cluster as {}", node_.link.daemon());
  }
  return absl::OkStatus();
}

absl::Status ClusterSync::Publish(const std::vector<Demand>& demands) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids,
                   cluster::Publish(*connection_, node_.link.daemon(), demands));
  auto id = ids.begin();
  for (const Demand& demand : demands) {
    if (demand.job) {
      job_ids_[demand.key] = *id++;
    } else {
      job_ids_.erase(demand.key);
    }
  }
  return absl::OkStatus();
}

absl::Status ClusterSync::Beat() {
  // A write may have fallen back on the store just as the link came up, so each beat looks again.
  may_have_unshared_ = true;
  if (SteadyNow() >= next_beat_) {
    next_beat_ = SteadyNow() + node_.link.lease() / 5;
    v1::DaemonStats stats = OwnStats(node_);
    stats.set_cluster(v1::DaemonStats::CONNECTED);
    RETURN_IF_ERROR(cluster::Heartbeat(*connection_, stats, node_.link.lease()));
  }
  ASSIGN_OR_RETURN(std::vector<v1::Device> devices,
                   cluster::LiveDevices(*connection_, node_.link.daemon()));
  // After an outage the others need a moment to report in.
  if (node_.link.up() || !devices.empty()) node_.fleet.SetClusterDevices(std::move(devices));
  last_contact_ = SteadyNow();
  return absl::OkStatus();
}

absl::Status ClusterSync::ExchangeRecords() {
  if (may_have_unshared_) {
    ASSIGN_OR_RETURN(const std::vector<v1::Record> offered, node_.store.Unshared(kBatch));
    if (!offered.empty()) {
      ASSIGN_OR_RETURN(const std::vector<v1::Record> standing,
                       cluster::Offer(*connection_, offered));
      RETURN_IF_ERROR(node_.store.Adopt(standing, offered));
    }
    ASSIGN_OR_RETURN(std::vector<Reply> replies, UnsharedReplies(node_.store.database(), kBatch));
    if (!replies.empty()) {
      RETURN_IF_ERROR(cluster::Freeze(*connection_, replies));
      RETURN_IF_ERROR(FreezeReplies(node_.store.database(), replies, true));
    }
    may_have_unshared_ = offered.size() == kBatch || replies.size() == kBatch;
  }
  if (!log_has_more_) return absl::OkStatus();
  int64_t cursor = cursor_;
  ASSIGN_OR_RETURN(const std::vector<v1::Record> log,
                   cluster::ReadLog(*connection_, cursor, kBatch));
  if (!log.empty()) RETURN_IF_ERROR(node_.store.Adopt(log, {}, cursor));
  cursor_ = cursor;
  log_has_more_ = log.size() == kBatch;
  return absl::OkStatus();
}

absl::Status ClusterSync::RenewLeases() {
  for (const auto& [status, claim] : node_.scheduler.Running()) {
    if (claim == 0) continue;
    ASSIGN_OR_RETURN(const cluster::Renewal renewal,
                     cluster::Renew(*connection_, claim, status.runner(), status.progress(),
                                    node_.link.lease()));
    if (renewal != cluster::Renewal::kCancelled) continue;
    v1::CancelRequest request;
    request.add_ids(status.id());
    node_.scheduler.Cancel(request);
  }
  return absl::OkStatus();
}

absl::Status ClusterSync::FollowJobs() {
  const QueueLengths lengths = node_.scheduler.Lengths();
  if (lengths.waiting + lengths.background == 0 && !std::exchange(had_jobs_, false))
    return absl::OkStatus();
  had_jobs_ = lengths.waiting + lengths.background > 0;
  ASSIGN_OR_RETURN(const std::vector<cluster::Watched> all,
                   cluster::Watch(*connection_, node_.link.daemon()));
  std::vector<int64_t> ended;
  for (const cluster::Watched& watched : all) {
    const ResultKey key = KeyOf(watched.job);
    if (!watched.outcome) {
      if (watched.progress.found() > 0) node_.scheduler.Report(key, watched.progress);
      continue;
    }
    ended.push_back(watched.id);
    // Those who asked for an earlier job on this key have gone, and it is nothing to the present
    // ones.
    if (const auto wanted = job_ids_.find(key);
        wanted == job_ids_.end() || wanted->second != watched.id) {
      continue;
    }
    Tuned tuned{absl::AbortedError("its result was lost or pruned at once; ask again"),
                watched.outcome->measured()};
    if (watched.outcome->error_code() != 0) {
      tuned.result = absl::Status(static_cast<absl::StatusCode>(watched.outcome->error_code()),
                                  watched.outcome->error());
    } else {
      ASSIGN_OR_RETURN(const std::vector<v1::Record> standing, cluster::Fetch(*connection_, key));
      RETURN_IF_ERROR(node_.store.Adopt(standing, {}));
      if (!standing.empty() && standing.back().has_result())
        tuned.result = standing.back().result();
    }
    node_.scheduler.FinishRemote(watched.job, std::move(tuned));
  }
  return ended.empty() ? absl::OkStatus()
                       : cluster::Acknowledge(*connection_, node_.link.daemon(), ended);
}

}  // namespace autotune
