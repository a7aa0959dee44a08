#include "server/serving/foreign_results.h"

#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/records/records.h"

namespace autotune {

absl::Status PushForeignResults(Committer& committer, const std::string& caller,
                                ForeignVerdicts& results) {
  std::vector<v1::Record> records;
  for (absl::StatusOr<v1::ForeignResult>& result : results) {
    if (!result.ok()) continue;
    if (!caller.empty()) result->set_reported_by(caller);
    result->set_reported_at_unix_s(absl::ToUnixSeconds(absl::Now()));
    result->clear_revision();
    result->clear_withdrawal();
    v1::Record record;
    *record.mutable_foreign() = *result;
    if (const absl::Status valid = Validate(record); !valid.ok()) {
      result = valid;
    } else {
      records.push_back(std::move(record));
    }
  }
  RETURN_IF_ERROR(committer.Commit(records));
  auto next = records.begin();
  for (absl::StatusOr<v1::ForeignResult>& result : results) {
    if (!result.ok()) continue;
    v1::Record standing = std::move(*next++);
    // A push takes the place of a withdrawal, unless it makes the very choice that was denied.
    if (standing.foreign().has_withdrawal() &&
        standing.foreign().withdrawal().denied() != result->choice()) {
      result->set_revision(standing.foreign().revision() + 1);
      *standing.mutable_foreign() = *result;
      standing.clear_checksum();
      ASSIGN_OR_RETURN(standing, committer.Commit(standing));
    }
    const v1::ForeignResult& stored = standing.foreign();
    result = stored;
    if (stored.has_withdrawal()) {
      result = absl::FailedPreconditionError(absl::StrCat(
          "report ", IdOf(stored), " is denied: ", Printable(stored.withdrawal().why())));
    }
  }
  return absl::OkStatus();
}

}  // namespace autotune
