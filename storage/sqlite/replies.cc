#include "storage/sqlite/replies.h"

#include "autotune/base/digest.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {

std::string ReplySubject(const std::string& build_id, const v1::Constraints& constraints,
                         const ResultKey& key) {
  return Digest(absl::StrCat(build_id.size(), "|", build_id, "|", ConstraintsKey(constraints), "|",
                             key.ToString()));
}

absl::StatusOr<std::optional<v1::Answer>> FirstReply(Database& database,
                                                     const std::string& subject) {
  std::optional<v1::Answer> answer;
  RETURN_IF_ERROR(database.Read([&](sqlite::Connection& connection) {
    return connection.Run(
        "SELECT answer FROM build_replies WHERE subject = ?", {subject},
        [&](const sqlite::Row& row) { return MergeStored(row.Bytes(0), answer.emplace()); });
  }));
  return answer;
}

absl::Status FreezeReplies(Database& database, std::vector<BuildReply>& replies, bool shared) {
  return database.Write([&](sqlite::Connection& connection) {
    for (BuildReply& reply : replies) {
      RETURN_IF_ERROR(connection.Run(
          "INSERT INTO build_replies VALUES (?1, ?2, unixepoch(), ?3) ON CONFLICT DO UPDATE SET "
          "shared = shared OR ?3 RETURNING answer",
          {reply.subject, sqlite::Blob{reply.answer.SerializeAsString()}, int64_t{shared}},
          [&](const sqlite::Row& row) {
            reply.answer.Clear();
            return MergeStored(row.Bytes(0), reply.answer);
          }));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<BuildReply>> UnsharedReplies(Database& database, int limit) {
  std::vector<BuildReply> replies;
  RETURN_IF_ERROR(database.Read([&](sqlite::Connection& connection) {
    return connection.Run("SELECT subject, answer FROM build_replies WHERE NOT shared LIMIT ?",
                          {int64_t{limit}}, [&](const sqlite::Row& row) {
                            replies.push_back({std::string(row.Bytes(0))});
                            return MergeStored(row.Bytes(1), replies.back().answer);
                          });
  }));
  return replies;
}

}  // namespace autotune
