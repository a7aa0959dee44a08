#include "storage/sqlite/queued_jobs.h"

#include "autotune/base/status.h"

namespace autotune {
namespace {

constexpr const char* kHeldPrefix = "held|";

std::string SubjectOn(Shelf shelf, const ResultKey& key) {
  return (shelf == Shelf::kHeld ? kHeldPrefix : "") + key.ToString();
}

}  // namespace

absl::Status SaveJobs(Database& database, Shelf shelf, const std::vector<v1::Job>& jobs) {
  if (jobs.empty()) return absl::OkStatus();
  return database.Write([&](sqlite::Connection& connection) {
    for (const v1::Job& job : jobs) {
      RETURN_IF_ERROR(connection.Run(
          "INSERT INTO queue (subject, fullness, job) VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE "
          "SET fullness = ?2, job = ?3 WHERE ?2 >= fullness",
          {SubjectOn(shelf, KeyOf(job)), shelf == Shelf::kHeld ? 0 : Fullness(job),
           sqlite::Blob{job.SerializeAsString()}}));
    }
    return absl::OkStatus();
  });
}

absl::Status ForgetJobs(Database& database, Shelf shelf, const std::vector<ResultKey>& keys) {
  if (keys.empty()) return absl::OkStatus();
  return database.Write([&](sqlite::Connection& connection) {
    for (const ResultKey& key : keys) {
      RETURN_IF_ERROR(
          connection.Run("DELETE FROM queue WHERE subject = ?", {SubjectOn(shelf, key)}));
    }
    return absl::OkStatus();
  });
}

absl::Status LoadJobs(Database& database, Shelf shelf,
                      const std::function<void(const v1::Job&)>& take) {
  return database.Read([&](sqlite::Connection& connection) {
    return connection.Run(
        "SELECT job FROM queue WHERE (instr(subject, ?) = 1) = ? ORDER BY position",
        {absl::string_view(kHeldPrefix), int64_t{shelf == Shelf::kHeld}},
        [&](const sqlite::Row& row) {
          v1::Job job;
          RETURN_IF_ERROR(MergeStored(row.Bytes(0), job));
          take(job);
          return absl::OkStatus();
        });
  });
}

}  // namespace autotune
