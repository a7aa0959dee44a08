#include "server/serving/build_replies.h"

#include <utility>

#include "autotune/base/status.h"

namespace autotune {
namespace {

// Returns whether the error is temporary. Unless a tuning was wanted, no device is a plain miss.
bool MayPass(const v1::Answer& answer, bool wanted_tuning) {
  switch (static_cast<absl::StatusCode>(answer.error_code())) {
    case absl::StatusCode::kAborted:
    case absl::StatusCode::kCancelled:
    case absl::StatusCode::kDataLoss:
    case absl::StatusCode::kDeadlineExceeded:
    case absl::StatusCode::kUnavailable:
      return true;
    case absl::StatusCode::kFailedPrecondition:
    case absl::StatusCode::kResourceExhausted:
      return wanted_tuning;
    default:
      return false;
  }
}

// Repeats the first reply, but keeps the present caller's name and whether that caller waited.
void Repeat(v1::Answer first, v1::Answer& answer) {
  const bool waited = answer.source() == v1::SOURCE_MEASURED && answer.id() == first.id();
  if (first.source() == v1::SOURCE_MEASURED || first.source() == v1::SOURCE_STORED)
    first.set_source(waited ? v1::SOURCE_MEASURED : v1::SOURCE_STORED);
  first.set_name(answer.name());
  answer = std::move(first);
}

}  // namespace

absl::StatusOr<bool> BuildReplies::Recall(const ResultKey& key, v1::Answer& answer) const {
  if (build_id_.empty()) return false;
  ASSIGN_OR_RETURN(std::optional<v1::Answer> first,
                   FirstReply(store_.database(), ReplySubject(build_id_, constraints_, key)));
  if (!first) return false;
  Repeat(*std::move(first), answer);
  return true;
}

absl::Status BuildReplies::Freeze(std::vector<Fresh> batch) const {
  if (build_id_.empty()) return absl::OkStatus();
  std::erase_if(batch, [&](const Fresh& fresh) { return MayPass(*fresh.answer, tunes_); });
  std::vector<BuildReply> replies;
  replies.reserve(batch.size());
  for (const Fresh& fresh : batch)
    replies.push_back({ReplySubject(build_id_, constraints_, fresh.key), *fresh.answer});
  RETURN_IF_ERROR(committer_.Freeze(replies));
  for (size_t i = 0; i < batch.size(); ++i) Repeat(std::move(replies[i].answer), *batch[i].answer);
  return absl::OkStatus();
}

}  // namespace autotune
