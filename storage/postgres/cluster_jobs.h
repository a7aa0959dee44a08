// Keeps the cluster's job queue. A daemon that wants a job done watches it, and a device that does
// it holds it under a lease, by PostgreSQL's clock. Errors are postgres::Connection's.

#ifndef STORAGE_POSTGRES_CLUSTER_JOBS_H_
#define STORAGE_POSTGRES_CLUSTER_JOBS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/records/jobs.h"
#include "autotune/v1/internal.pb.h"
#include "storage/postgres/postgres.h"

namespace autotune::cluster {

// Adds jobs, or joins those that exist. A demand without a job withdraws from one.
// Returns the job's id for each demand that has one, in order.
absl::StatusOr<std::vector<int64_t>> Publish(postgres::Connection& connection,
                                             const std::string& daemon,
                                             const std::vector<Demand>& demands);

struct Claimed {
  int64_t id;
  v1::Job job;
  // Attempts count from 1. There are more if earlier holders died.
  int64_t attempt;
};

// Claims the next job that is free, or whose lease has run out, for one of the devices' libraries.
// A job that cannot be read is ended with an error.
absl::StatusOr<std::optional<Claimed>> Claim(postgres::Connection& connection,
                                             const std::string& holder,
                                             const std::vector<v1::Device>& devices, Takes takes,
                                             absl::Duration lease);
// A holder that has lost its lease may go on, since the first result to be committed stands.
enum class Renewal : uint8_t { kGoOn, kCancelled };
absl::StatusOr<Renewal> Renew(postgres::Connection& connection, int64_t id,
                              const std::string& holder, const v1::Progress& progress,
                              absl::Duration lease);
// Release and Finish do nothing if another holder has taken the job.
absl::Status Release(postgres::Connection& connection, int64_t id, const std::string& holder,
                     absl::Duration pause = absl::ZeroDuration());
absl::Status Finish(postgres::Connection& connection, int64_t id, const std::string& holder,
                    const wire::JobOutcome& outcome);

struct Watched {
  int64_t id;
  // The job is empty if it cannot be read.
  std::optional<v1::Job> job;
  v1::Progress progress;
  std::optional<wire::JobOutcome> outcome;
};

// Returns the jobs that the daemon watches and that are running or have ended.
absl::StatusOr<std::vector<Watched>> Watch(postgres::Connection& connection,
                                           const std::string& daemon);
// Says that the daemon has dealt with these outcomes. One that nobody else awaits is deleted,
// unless it is a cancellation that a holder has yet to see.
absl::Status Acknowledge(postgres::Connection& connection, const std::string& daemon,
                         const std::vector<int64_t>& ids);

absl::StatusOr<v1::ListJobsResponse> ListJobs(postgres::Connection& connection, int limit);
absl::StatusOr<QueueLengths> CountJobs(postgres::Connection& connection);
// Counts the jobs that are queued or running, by the model, library and version of their keys.
absl::StatusOr<std::map<ResultKey, int64_t>> CountJobsByDevice(postgres::Connection& connection);
absl::StatusOr<int64_t> CancelJobs(postgres::Connection& connection,
                                   const v1::CancelRequest& request);

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_CLUSTER_JOBS_H_
