#include "server/jobs/cluster_queue.h"

#include <algorithm>
#include <utility>

#include "autotune/base/status.h"
#include "storage/postgres/cluster_jobs.h"
#include "storage/postgres/cluster_records.h"

namespace autotune {

// If PostgreSQL misses a Start, Finish or PutBack, that is put right when the lease runs out.
std::optional<StartedJob> ClusterQueue::Start(const std::string& name,
                                              const std::vector<v1::Device>& devices, Takes takes) {
  const std::string holder = link_.daemon() + " " + name;
  if (!link_.up()) return own_.Start(holder, devices, takes);
  for (;;) {
    const auto claimed = link_.With([&](postgres::Connection& connection) {
      return cluster::Claim(connection, holder, devices, takes, link_.lease());
    });
    if (!claimed.ok() || !*claimed) return std::nullopt;
    const cluster::Claimed& claim = **claimed;
    if (scheduler_.Start(claim.job, holder, claim.id)) {
      return StartedJob{claim.job, holder, claim.id, claim.attempt};
    }
    // Another of this daemon's devices has been running the job since an outage.
    link_
        .With([&](postgres::Connection& connection) {
          return cluster::Release(connection, claim.id, holder, link_.lease());
        })
        .IgnoreError();
  }
}

void ClusterQueue::Finish(const StartedJob& started, absl::StatusOr<Tuned> outcome) {
  if (started.claim != 0) {
    const absl::Status status = outcome.ok() ? outcome->result.status() : outcome.status();
    wire::JobOutcome ending;
    ending.set_error_code(status.raw_code());
    ending.set_error(std::string(status.message()));
    ending.set_measured(status.ok() && outcome->measured);
    link_
        .With([&](postgres::Connection& connection) {
          return cluster::Finish(connection, started.claim, started.holder, ending);
        })
        .IgnoreError();
  }
  own_.Finish(started, std::move(outcome));
}

void ClusterQueue::PutBack(const StartedJob& started) {
  own_.PutBack(started);
  if (started.claim == 0) return;
  link_
      .With([&](postgres::Connection& connection) {
        return cluster::Release(connection, started.claim, started.holder);
      })
      .IgnoreError();
}

absl::StatusOr<int64_t> ClusterQueue::Cancel(const v1::CancelRequest& request) {
  const absl::StatusOr<int64_t> shared = link_.With(
      [&](postgres::Connection& connection) { return cluster::CancelJobs(connection, request); });
  const int64_t own = scheduler_.Cancel(request);
  // Jobs that are in both queues count once.
  if (shared.ok()) return std::max(own, *shared);
  return absl::FailedPreconditionError(
      absl::StrCat(own, " jobs of this daemon are cancelled, but none in the cluster's queue: ",
                   shared.status().message()));
}

v1::ListJobsResponse ClusterQueue::List(int limit) {
  auto shared = link_.With(
      [&](postgres::Connection& connection) { return cluster::ListJobs(connection, limit); });
  return shared.ok() ? *std::move(shared) : own_.List(limit);
}

QueueLengths ClusterQueue::Lengths() {
  return link_.With(cluster::CountJobs).value_or(own_.Lengths());
}

absl::StatusOr<bool> ClusterQueue::Publish(postgres::Connection& connection, size_t limit) {
  const std::vector<Demand> demands = scheduler_.TakeChanges(limit);
  if (demands.empty()) return false;
  had_jobs_ = true;
  ASSIGN_OR_RETURN(const std::vector<int64_t> ids,
                   cluster::Publish(connection, link_.daemon(), demands));
  auto id = ids.begin();
  for (const Demand& demand : demands) {
    if (demand.job) {
      job_ids_[demand.key] = *id++;
    } else {
      job_ids_.erase(demand.key);
    }
  }
  return demands.size() == limit;
}

absl::Status ClusterQueue::RenewLeases(postgres::Connection& connection) {
  for (const auto& [status, claim] : scheduler_.Running()) {
    if (claim == 0) continue;
    ASSIGN_OR_RETURN(
        const cluster::Renewal renewal,
        cluster::Renew(connection, claim, status.runner(), status.progress(), link_.lease()));
    if (renewal != cluster::Renewal::kCancelled) continue;
    v1::CancelRequest request;
    request.add_ids(status.id());
    scheduler_.Cancel(request);
  }
  return absl::OkStatus();
}

absl::Status ClusterQueue::Follow(postgres::Connection& connection) {
  const QueueLengths lengths = scheduler_.Lengths();
  if (lengths.waiting + lengths.background == 0 && !std::exchange(had_jobs_, false))
    return absl::OkStatus();
  had_jobs_ = lengths.waiting + lengths.background > 0;
  ASSIGN_OR_RETURN(const std::vector<cluster::Watched> all,
                   cluster::Watch(connection, link_.daemon()));
  std::vector<int64_t> ended;
  for (const cluster::Watched& watched : all) {
    if (!watched.job) {
      if (!watched.outcome) continue;
      // Whoever waits for it asks the cluster again.
      ended.push_back(watched.id);
      scheduler_.MarkAllChanged();
      continue;
    }
    const ResultKey key = KeyOf(*watched.job);
    if (!watched.outcome) {
      if (watched.progress.found() > 0) scheduler_.Report(key, watched.progress);
      continue;
    }
    ended.push_back(watched.id);
    // The callers of an earlier job on this key have gone, and its outcome does not concern the
    // present ones.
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
      ASSIGN_OR_RETURN(const std::vector<v1::Record> standing, cluster::Fetch(connection, key));
      RETURN_IF_ERROR(store_.Adopt(standing, {}));
      if (!standing.empty() && standing.back().has_result())
        tuned.result = standing.back().result();
    }
    scheduler_.FinishRemote(*watched.job, std::move(tuned));
  }
  had_jobs_ |= !ended.empty();
  return ended.empty() ? absl::OkStatus() : cluster::Acknowledge(connection, link_.daemon(), ended);
}

}  // namespace autotune
