// Creates and migrates the cluster's tables in PostgreSQL, which docs/storage.md describes.

#ifndef STORAGE_POSTGRES_CLUSTER_SCHEMA_H_
#define STORAGE_POSTGRES_CLUSTER_SCHEMA_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "storage/postgres/postgres.h"

namespace autotune::cluster {

// Daemons LISTEN on these channels.
inline constexpr const char* kRecordsChannel = "autotuned_records";
inline constexpr const char* kJobsChannel = "autotuned_jobs";
inline constexpr const char* kOutcomesChannel = "autotuned_outcomes";
inline constexpr const char* kDevicesChannel = "autotuned_devices";

// Writers of several rows take one of these first, so that they cannot deadlock. It also makes the
// log's numbers follow the order of commits, so a reader that is past a number has missed nothing.
enum class Lock : uint8_t { kSchema = 1, kRecords = 2, kJobs = 3, kReplies = 4, kUses };
postgres::Statement Take(Lock lock);

// Creates or migrates the tables, listens on every channel, and returns CurrentLog. A newer format
// is FAILED_PRECONDITION.
absl::StatusOr<std::string> Enter(postgres::Connection& connection, const std::string& known_log,
                                  int64_t cursor);

// Returns the log's name, "CLUSTER/GENERATION". It starts a new generation wherever commits may
// have been lost: if the server has been started anew or is another, if the tables were restored,
// or if this daemon has copied `known_log` past its end.
absl::StatusOr<std::string> CurrentLog(postgres::Connection& connection,
                                       const std::string& known_log, int64_t cursor);

// Says that the store is in use. It is `caught_up` once it has copied `log` and offered all it has.
absl::Status CheckIn(postgres::Connection& connection, const std::string& store,
                     const std::string& log, bool caught_up);
// Returns whether every store that may hold lost commits has caught up with this generation. The
// cluster waits ten minutes for one that stays away.
absl::StatusOr<bool> IsSettled(postgres::Connection& connection);

}  // namespace autotune::cluster

#endif  // STORAGE_POSTGRES_CLUSTER_SCHEMA_H_
