#include "storage/sqlite/replies.h"

#include "autotune/base/digest.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "storage/sqlite/losses.h"

namespace autotune {

std::string ReplySubject(const std::string& build_id, const v1::Constraints& constraints,
                         const ResultKey& key) {
  return Digest(absl::StrCat(build_id.size(), "|", build_id, "|", ConstraintsKey(constraints), "|",
                             key.ToString()));
}

std::string ReplyChecksum(absl::string_view subject, absl::string_view answer_bytes) {
  return Digest(absl::StrCat(subject, answer_bytes)).substr(0, 16);
}

absl::StatusOr<BuildReply> ReplyAt(const sqlite::Row& row) {
  BuildReply reply{std::string(row.Bytes(0))};
  if (ReplyChecksum(reply.subject, row.Bytes(1)) != row.Bytes(2))
    return absl::DataLossError("a build's reply is damaged: it does not match its checksum");
  RETURN_IF_ERROR(MergeStored(row.Bytes(1), reply.answer));
  return reply;
}

absl::Status ReplyLost() {
  return absl::FailedPreconditionError(
      "a reply that this build was given is damaged, and cannot be repeated; use a new build id");
}

absl::StatusOr<std::optional<v1::Answer>> FirstReply(Database& database,
                                                     const std::string& subject) {
  std::optional<v1::Answer> answer;
  RETURN_IF_ERROR(database.Read([&](sqlite::Connection& connection) {
    return connection.Run("SELECT subject, answer, checksum FROM build_replies WHERE subject = ?",
                          {subject}, [&](const sqlite::Row& row) -> absl::Status {
                            ASSIGN_OR_RETURN(BuildReply reply, ReplyAt(row));
                            answer = std::move(reply.answer);
                            return absl::OkStatus();
                          });
  }));
  return answer;
}

absl::Status FreezeReplies(Database& database, std::vector<BuildReply>& replies, bool shared) {
  return database.Write([&](sqlite::Connection& connection) -> absl::Status {
    ASSIGN_OR_RETURN(const int64_t any_lost,
                     connection.Integer("SELECT 1 FROM losses WHERE subject IN (?, ?)",
                                        {kLossOfLog, LossInTable("build_replies")}));
    if (any_lost != 0 && !shared) {
      return absl::FailedPreconditionError(
          "some replies to builds were lost, and it is not known which; restore a backup, or give "
          "every build a new id and run `autotunectl prune losses --all`");
    }
    for (BuildReply& reply : replies) {
      const std::string subject = reply.subject;
      ASSIGN_OR_RETURN(const int64_t lost,
                       connection.Integer("DELETE FROM losses WHERE subject = ? RETURNING 1",
                                          {kReplyPrefix + subject}));
      if (lost != 0 && !shared) return ReplyLost();
      const std::string bytes = reply.answer.SerializeAsString();
      RETURN_IF_ERROR(connection.Run(
          "INSERT INTO build_replies VALUES (?1, ?2, unixepoch(), ?3, ?4) ON CONFLICT DO UPDATE"
          " SET shared = shared OR ?3 RETURNING subject, answer, checksum",
          {subject, sqlite::Blob{bytes}, int64_t{shared}, ReplyChecksum(subject, bytes)},
          [&](const sqlite::Row& row) -> absl::Status {
            ASSIGN_OR_RETURN(reply, ReplyAt(row));
            return absl::OkStatus();
          }));
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<BuildReply>> UnsharedReplies(Database& database, int limit) {
  std::vector<BuildReply> replies;
  RETURN_IF_ERROR(database.Read([&](sqlite::Connection& connection) {
    return connection.Run(
        "SELECT subject, answer, checksum FROM build_replies WHERE NOT shared LIMIT ?",
        {int64_t{limit}}, [&](const sqlite::Row& row) -> absl::Status {
          ASSIGN_OR_RETURN(replies.emplace_back(), ReplyAt(row));
          return absl::OkStatus();
        });
  }));
  return replies;
}

}  // namespace autotune
