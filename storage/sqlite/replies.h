// The first reply that each build got for each question.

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
  // From ReplySubject.
  std::string subject;
  v1::Answer answer;
};

// Stable across releases.
std::string ReplySubject(const std::string& build_id, const v1::Constraints& constraints,
                         const ResultKey& key);

absl::StatusOr<std::optional<v1::Answer>> FirstReply(Database& database,
                                                     const std::string& subject);

// Records each answer as the first, or overwrites it with the one that was. `shared` says that the
// cluster has seen them.
absl::Status FreezeReplies(Database& database, std::vector<BuildReply>& replies, bool shared);

absl::StatusOr<std::vector<BuildReply>> UnsharedReplies(Database& database, int limit);

}  // namespace autotune

#endif  // STORAGE_SQLITE_REPLIES_H_
