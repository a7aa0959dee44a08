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
constexpr absl::Duration kPollPeriod = absl::Seconds(3);
constexpr absl::Duration kWarningPeriod = absl::Minutes(1);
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
  while (uses_ && uses_->Step(*connection_).value_or(false)) {
  }
  cluster::Leave(*connection_, link_.daemon()).IgnoreError();
}

absl::Status ClusterSync::Connect() {
  ASSIGN_OR_RETURN(connection_, link_.Connect());
  seen_repairs_ = store_.database().repairs();
  ASSIGN_OR_RETURN(store_id_, store_.Identity());
  ASSIGN_OR_RETURN(position_, store_.CopiedSoFar());
  ASSIGN_OR_RETURN(const std::string log,
                   cluster::Enter(*connection_, position_.log, position_.cursor));
  if (log != position_.log) {
    if (!position_.log.empty())
      spdlog::info("the cluster's log may have lost commits; comparing the store with it");
    RETURN_IF_ERROR(store_.Join(log).status());
    position_ = {log};
  }
  if (!std::exchange(retried_skipped_, true) && position_.first_skipped != 0)
    position_ = {log, position_.first_skipped - 1};
  RETURN_IF_ERROR(cluster::CheckIn(*connection_, store_id_, log, false));
  caught_up_ = false;
  uses_.emplace(store_.uses());
  answered_damage_.clear();
  std::vector<v1::Device> own;
  for (RemoteDevice* device : fleet_.own()) own.push_back(device->description());
  if (!own.empty()) RETURN_IF_ERROR(cluster::Introduce(*connection_, own));
  knows_devices_ = false;
  scheduler_.MarkAllChanged();
  log_has_more_ = may_have_unshared_ = busy_ = true;
  next_beat_ = next_poll_ = next_uses_ = next_progress_ = absl::InfinitePast();
  return absl::OkStatus();
}

void ClusterSync::Disconnect(const absl::Status& why) {
  if (why != std::exchange(last_error_, why) || SteadyNow() >= next_warning_) {
    spdlog::warn("going on without the cluster: {}", std::string(why.message()));
    next_warning_ = SteadyNow() + kWarningPeriod;
  }
  connection_.reset();
  link_.SetUp(false);
  scheduler_.Wake();
  // Callers that wait for another daemon's device sit out a short outage.
  if (SteadyNow() - last_contact_ > link_.lease()) {
    fleet_.SetClusterDevices({});
    fleet_.reservations().SetOthers({});
  }
}

absl::Status ClusterSync::Step() {
  // A daemon that can store nothing must claim no job.
  RETURN_IF_ERROR(store_.database().fault());
  const bool fresh = connection_ == nullptr;
  if (fresh) {
    RETURN_IF_ERROR(Connect());
  } else if (!link_.up()) {
    return absl::UnavailableError("a request to PostgreSQL failed");
  } else if (store_.database().repairs() != seen_repairs_) {
    return absl::UnavailableError("the store was repaired, and joins again");
  }
  if (SteadyNow() >= next_poll_) RETURN_IF_ERROR(Poll());
  ASSIGN_OR_RETURN(const std::vector<std::string> channels,
                   connection_->Notifications(busy_ ? absl::ZeroDuration() : kIdleWait));
  const auto heard = [&](const char* channel) { return std::ranges::count(channels, channel) > 0; };
  if (heard(cluster::kJobsChannel)) scheduler_.Wake();
  if (!std::exchange(knows_devices_, true) || heard(cluster::kDevicesChannel)) {
    ASSIGN_OR_RETURN(std::vector<v1::Device> known, cluster::KnownDevices(*connection_));
    fleet_.SetKnownDevices(std::move(known));
  }
  log_has_more_ |= heard(cluster::kRecordsChannel);

  // Most of what is in doubt is in the log, and need not be offered.
  if (log_has_more_) RETURN_IF_ERROR(CopyLog());
  if (may_have_unshared_ && (caught_up_ || !log_has_more_)) RETURN_IF_ERROR(OfferRecords());
  if (!caught_up_ && !may_have_unshared_) {
    RETURN_IF_ERROR(cluster::CheckIn(*connection_, store_id_, position_.log, true));
    caught_up_ = true;
  }
  ASSIGN_OR_RETURN(const bool more_demands, queue_.Publish(*connection_, kBatch));
  // The heartbeat comes after the writes, so that a daemon whose disk is full offers no devices.
  if (heard(cluster::kDevicesChannel) || SteadyNow() >= next_beat_) RETURN_IF_ERROR(Beat());
  const bool progress_due = SteadyNow() >= next_progress_;
  if (progress_due) {
    next_progress_ = SteadyNow() + std::min(kProgressPeriod, link_.lease() / 5);
    RETURN_IF_ERROR(queue_.RenewLeases(*connection_));
  }
  if (progress_due || heard(cluster::kOutcomesChannel))
    RETURN_IF_ERROR(queue_.Follow(*connection_));
  bool more_uses = false;
  if (!log_has_more_ && uses_ && SteadyNow() >= next_uses_) {
    ASSIGN_OR_RETURN(more_uses, uses_->Step(*connection_));
    if (!more_uses) next_uses_ = SteadyNow() + link_.lease() / 5;
  }
  busy_ = log_has_more_ || may_have_unshared_ || more_demands || more_uses;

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
    RETURN_IF_ERROR(cluster::CheckIn(*connection_, store_id_, position_.log, caught_up_));
  }
  ASSIGN_OR_RETURN(std::vector<v1::Device> devices,
                   cluster::LiveDevices(*connection_, link_.daemon()));
  // After an outage the others need a moment to report in.
  if (link_.up() || !devices.empty()) fleet_.SetClusterDevices(std::move(devices));
  last_contact_ = SteadyNow();
  if (fleet_.own().empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto daemons, cluster::LiveDaemons(*connection_, link_.daemon()));
  std::set<std::string> reserved;
  for (const v1::DaemonStats& daemon : daemons)
    reserved.insert(daemon.reserved_uuids().begin(), daemon.reserved_uuids().end());
  fleet_.reservations().SetOthers(std::move(reserved));
  return absl::OkStatus();
}

absl::Status ClusterSync::Poll() {
  next_poll_ = SteadyNow() + std::min(kPollPeriod, link_.lease() / 5);
  // Behind a pooler, the server can change under a connection that stays open.
  ASSIGN_OR_RETURN(const std::string log,
                   cluster::CurrentLog(*connection_, position_.log, position_.cursor));
  if (log != position_.log) return absl::UnavailableError("its log has started a new generation");
  log_has_more_ = true;
  knows_devices_ = false;
  ASSIGN_OR_RETURN(const std::vector<cluster::DamagedRow> damaged,
                   cluster::DamagedRows(*connection_));
  for (const cluster::DamagedRow& row : damaged) {
    if (!answered_damage_.insert(row.seq).second) continue;
    RETURN_IF_ERROR(store_.Doubt(row.subject, row.id));
    may_have_unshared_ = true;
  }
  return absl::OkStatus();
}

absl::Status ClusterSync::CopyLog() {
  ASSIGN_OR_RETURN(const cluster::LogPage page,
                   cluster::ReadLog(*connection_, position_.cursor, kBatch));
  log_has_more_ = page.has_more;
  if (page.cursor == position_.cursor) return absl::OkStatus();
  position_.cursor = page.cursor;
  if (position_.first_skipped == 0) position_.first_skipped = page.first_newer;
  return store_.Adopt(page.records, {}, &position_);
}

absl::Status ClusterSync::OfferRecords() {
  ASSIGN_OR_RETURN(const Store::Offers offers, store_.Unshared(kBatch));
  if (!offers.records.empty()) {
    ASSIGN_OR_RETURN(const std::vector<v1::Record> standing,
                     cluster::Offer(*connection_, offers.records, offers.doubted));
    RETURN_IF_ERROR(store_.Adopt(standing, offers.records));
  }
  ASSIGN_OR_RETURN(std::vector<BuildReply> replies, UnsharedReplies(store_.database(), kBatch));
  if (!replies.empty()) {
    RETURN_IF_ERROR(cluster::Freeze(*connection_, replies).status());
    RETURN_IF_ERROR(FreezeReplies(store_.database(), replies, true));
  }
  may_have_unshared_ =
      offers.doubted || offers.records.size() == kBatch || replies.size() == kBatch;
  return absl::OkStatus();
}

}  // namespace autotune
