#include "server/cluster/cluster_sync.h"

#include <spdlog/spdlog.h>

#include <algorithm>

#include "absl/time/clock.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "storage/postgres/cluster_records.h"
#include "storage/postgres/cluster_registry.h"
#include "storage/postgres/cluster_schema.h"

namespace autotune {
namespace {

constexpr int kBatch = 500;
constexpr absl::Duration kIdleWait = absl::Milliseconds(25);
constexpr absl::Duration kProgressPeriod = absl::Milliseconds(250);
constexpr absl::Duration kRetryPeriod = absl::Milliseconds(500);

}  // namespace

absl::Status ClusterSync::Start() {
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
  queue_.Publish(*connection_, 10'000).IgnoreError();
  cluster::Leave(*connection_, link_.daemon()).IgnoreError();
}

absl::Status ClusterSync::Connect() {
  ASSIGN_OR_RETURN(connection_, link_.Connect());
  ASSIGN_OR_RETURN(const Store::Position known, store_.CopiedSoFar());
  ASSIGN_OR_RETURN(const std::string log, cluster::Enter(*connection_, known.log, known.cursor));
  ASSIGN_OR_RETURN(cursor_, store_.Join(log));
  std::vector<v1::Device> own;
  for (const auto& device : fleet_.own()) own.push_back(device->description());
  if (!own.empty()) RETURN_IF_ERROR(cluster::Introduce(*connection_, own));
  knows_devices_ = false;
  scheduler_.MarkAllChanged();
  log_has_more_ = may_have_unshared_ = busy_ = true;
  next_beat_ = next_progress_ = absl::InfinitePast();
  return absl::OkStatus();
}

void ClusterSync::Disconnect(const absl::Status& why) {
  if (why != std::exchange(last_error_, why))
    spdlog::warn("going on without the cluster: {}", std::string(why.message()));
  connection_.reset();
  link_.SetUp(false);
  scheduler_.Wake();
  // Callers that wait for another daemon's device sit out a short outage.
  if (SteadyNow() - last_contact_ > link_.lease()) fleet_.SetClusterDevices({});
}

absl::Status ClusterSync::Step() {
  const bool fresh = connection_ == nullptr;
  if (fresh) {
    RETURN_IF_ERROR(Connect());
  } else if (!link_.up()) {
    return absl::UnavailableError("a request to PostgreSQL failed");
  }
  ASSIGN_OR_RETURN(const std::vector<std::string> channels,
                   connection_->Notifications(busy_ ? absl::ZeroDuration() : kIdleWait));
  const auto heard = [&](const char* channel) { return std::ranges::count(channels, channel) > 0; };
  if (heard(cluster::kJobsChannel)) scheduler_.Wake();
  if (!std::exchange(knows_devices_, true) || heard(cluster::kDevicesChannel)) {
    ASSIGN_OR_RETURN(std::vector<v1::Device> known, cluster::KnownDevices(*connection_));
    fleet_.SetKnownDevices(std::move(known));
  }
  log_has_more_ |= heard(cluster::kRecordsChannel);

  RETURN_IF_ERROR(ExchangeRecords());
  ASSIGN_OR_RETURN(const bool more_demands, queue_.Publish(*connection_, kBatch));
  // It comes after the writes, so that a daemon whose disk is full offers no devices.
  if (heard(cluster::kDevicesChannel) || SteadyNow() >= next_beat_) RETURN_IF_ERROR(Beat());
  const bool progress_due = SteadyNow() >= next_progress_;
  if (progress_due) {
    next_progress_ = SteadyNow() + std::min(kProgressPeriod, link_.lease() / 5);
    RETURN_IF_ERROR(queue_.RenewLeases(*connection_));
  }
  if (progress_due || heard(cluster::kOutcomesChannel))
    RETURN_IF_ERROR(queue_.Follow(*connection_));
  busy_ = log_has_more_ || may_have_unshared_ || more_demands;

  if (fresh) {
    last_error_ = absl::OkStatus();
    link_.SetUp(true);
    scheduler_.Wake();
    spdlog::info("in the cluster as {}", link_.daemon());
  }
  return absl::OkStatus();
}

absl::Status ClusterSync::Beat() {
  // A write may have fallen back on the store just as the link came up, so each beat looks again.
  may_have_unshared_ = true;
  if (SteadyNow() >= next_beat_) {
    next_beat_ = SteadyNow() + link_.lease() / 5;
    v1::DaemonStats stats = own_stats_();
    stats.set_cluster(v1::DaemonStats::CONNECTED);
    RETURN_IF_ERROR(cluster::Heartbeat(*connection_, stats, link_.lease()));
  }
  ASSIGN_OR_RETURN(std::vector<v1::Device> devices,
                   cluster::LiveDevices(*connection_, link_.daemon()));
  // After an outage the others need a moment to report in.
  if (link_.up() || !devices.empty()) fleet_.SetClusterDevices(std::move(devices));
  last_contact_ = SteadyNow();
  return absl::OkStatus();
}

absl::Status ClusterSync::ExchangeRecords() {
  if (may_have_unshared_) {
    ASSIGN_OR_RETURN(const std::vector<v1::Record> offered, store_.Unshared(kBatch));
    if (!offered.empty()) {
      ASSIGN_OR_RETURN(const std::vector<v1::Record> standing,
                       cluster::Offer(*connection_, offered));
      RETURN_IF_ERROR(store_.Adopt(standing, offered));
    }
    ASSIGN_OR_RETURN(std::vector<BuildReply> replies, UnsharedReplies(store_.database(), kBatch));
    if (!replies.empty()) {
      RETURN_IF_ERROR(cluster::Freeze(*connection_, replies));
      RETURN_IF_ERROR(FreezeReplies(store_.database(), replies, true));
    }
    may_have_unshared_ = offered.size() == kBatch || replies.size() == kBatch;
  }
  if (!log_has_more_) return absl::OkStatus();
  int64_t cursor = cursor_;
  ASSIGN_OR_RETURN(const std::vector<v1::Record> log,
                   cluster::ReadLog(*connection_, cursor, kBatch));
  if (!log.empty()) RETURN_IF_ERROR(store_.Adopt(log, {}, cursor));
  cursor_ = cursor;
  log_has_more_ = log.size() == kBatch;
  return absl::OkStatus();
}

}  // namespace autotune
