#include "server/backlog.h"

#include "autotune/base/status.h"
#include "server/remeasurer.h"

namespace autotune {

absl::StatusOr<std::vector<absl::Status>> Backlog::Add(const std::vector<v1::Job>& jobs) {
  std::vector<absl::Status> verdicts;
  if (jobs.empty()) return verdicts;
  const std::lock_guard lock(mutex_);
  RETURN_IF_ERROR(database_.Write([&](sqlite::Connection& connection) {
    for (const v1::Job& job : jobs) {
      if (!verdicts.emplace_back(scheduler_.Submit(job, nullptr, 0)).ok()) continue;
      RETURN_IF_ERROR(connection.Run(
          "INSERT INTO queue (subject, fullness, job) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE "
          "SET fullness = ?2, job = ?3 WHERE ?2 >= fullness",
          {KeyOf(job).ToString(), Fullness(job), sqlite::Blob{job.SerializeAsString()}}));
    }
    return absl::OkStatus();
  }));
  return verdicts;
}

absl::Status Backlog::Restore() {
  return database_.Read([&](sqlite::Connection& connection) {
    return connection.Run("SELECT job FROM queue WHERE instr(subject, ?) != 1 ORDER BY position",
                          {std::string(Remeasurer::kPrefix)}, [&](const sqlite::Row& row) {
                            v1::Job job;
                            RETURN_IF_ERROR(MergeStored(row.Bytes(0), job));
                            scheduler_.Submit(job, nullptr, 0).IgnoreError();
                            return absl::OkStatus();
                          });
  });
}

absl::Status Backlog::Sweep() {
  const std::lock_guard lock(mutex_);
  const std::vector<ResultKey> ended = scheduler_.TakeEndedBackground();
  if (ended.empty()) return absl::OkStatus();
  return database_.Write([&](sqlite::Connection& connection) {
    for (const ResultKey& key : ended)
      RETURN_IF_ERROR(connection.Run("DELETE FROM queue WHERE subject = ?", {key.ToString()}));
    return absl::OkStatus();
  });
}

}  // namespace autotune
