// Stores the first reply that each build got for each key and set of constraints. Thread safety and
// errors are Database's.

#ifndef STORAGE_SQLITE_REPLIES_H_
#define STORAGE_SQLITE_REPLIES_H_

#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/result_key.h"
#include "autotune/v1/service.pb.h"
#include "storage/sqlite/database.h"

namespace autotune {

struct BuildReply {
  // The subject comes from ReplySubject.
  std::string subject;
  v1::Answer answer;
};

// Returns the text that a reply is stored under. It is stable across releases.
std::string ReplySubject(const std::string& build_id, const v1::Constraints& constraints,
                         const ResultKey& key);

absl::StatusOr<std::optional<v1::Answer>> FirstReply(Database& database,
                                                     const std::string& subject);

// The table `losses` has this prefix before the subject of a reply.
inline constexpr const char* kReplyPrefix = "reply|";

std::string ReplyChecksum(absl::string_view subject, absl::string_view answer_bytes);
// Reads the columns subject, answer and checksum. Returns DATA_LOSS if the reply is damaged.
absl::StatusOr<BuildReply> ReplyAt(const sqlite::Row& row);
// Returns the FAILED_PRECONDITION for a build whose first reply cannot be repeated.
absl::Status ReplyLost();

// Records each answer as the first, or overwrites it with the earlier first reply. `shared` says
// that the cluster has seen them.
absl::Status FreezeReplies(Database& database, std::vector<BuildReply>& replies, bool shared);

absl::StatusOr<std::vector<BuildReply>> UnsharedReplies(Database& database, int limit);

}  // namespace autotune

#endif  // STORAGE_SQLITE_REPLIES_H_
