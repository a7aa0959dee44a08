#include "server/admin/reports.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "absl/strings/match.h"
#include "absl/time/clock.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/frameworks.h"
#include "autotune/problem/device.h"
#include "autotune/records/records.h"
#include "server/calls.h"
#include "storage/sqlite/queries.h"

namespace autotune {
namespace {

// Visits the reports and their denials. A pruned report is kept only for the cluster's sake.
absl::Status ForEachReport(Store& store, const std::function<void(v1::ForeignResult&)>& take) {
  return Snapshot::Take(store, [&](Snapshot& snapshot) {
    return snapshot.ForEachNote(kForeignPrefix, [&](v1::Record record) {
      v1::ForeignResult& foreign = *record.mutable_foreign();
      if (!foreign.has_withdrawal() || !foreign.withdrawal().denied().empty()) take(foreign);
      return absl::OkStatus();
    });
  });
}

absl::Status CheckReportFilter(v1::Filter filter) {
  const std::vector<std::string> tuners = frameworks::Tuners();
  const std::string& tuner = filter.library().name();
  if (!tuner.empty() && std::ranges::count(tuners, tuner) == 0)
    return Invalid("the tuner ", Quoted(tuner), " is not ", OneOf(tuners));
  if (std::min(filter.older_than_s(), filter.newer_than_s()) < 0)
    return Invalid("an age is negative");
  filter.clear_device();
  filter.clear_library();
  filter.clear_text();
  filter.clear_name();
  filter.clear_older_than_s();
  filter.clear_newer_than_s();
  // A condition that is passed over would widen a pruning.
  if (filter.ByteSizeLong() == 0) return absl::OkStatus();
  return Invalid("reports are chosen only by device, tuner, name and age");
}

bool Matches(const v1::Filter& filter, const v1::ReportSummary& report) {
  const v1::Library& tuner = filter.library();
  const int64_t age_s = absl::ToUnixSeconds(absl::Now()) - report.reported_at_unix_s();
  return (filter.device().empty() || NamesModel(filter.device(), report.device())) &&
         (tuner.name().empty() || tuner.name() == report.tuner().name()) &&
         (tuner.version().empty() || tuner.version() == report.tuner().version()) &&
         absl::StrContains(report.name(), filter.text()) &&
         (filter.name().empty() || filter.name() == report.name()) &&
         (!filter.has_older_than_s() || age_s >= filter.older_than_s()) &&
         (!filter.has_newer_than_s() || age_s <= filter.newer_than_s());
}

v1::Record WithdrawalOf(v1::ForeignResult foreign, bool deny, const std::string& why) {
  foreign.mutable_withdrawal()->set_denied(deny ? foreign.choice() : "");
  foreign.mutable_withdrawal()->set_why(why);
  foreign.clear_value();
  foreign.clear_choice();
  foreign.set_revision(foreign.revision() + 1);
  foreign.set_reported_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  v1::Record record;
  *record.mutable_foreign() = std::move(foreign);
  return record;
}

}  // namespace

absl::StatusOr<v1::ListReportsResponse> ListReports(Store& store,
                                                    const v1::ListReportsRequest& request) {
  RETURN_IF_ERROR(CheckReportFilter(request.filter()));
  ASSIGN_OR_RETURN(const int limit, LimitOr(request.limit(), 50));
  if (request.offset() < 0) return Invalid("the offset is negative");
  const bool filters = request.filter().ByteSizeLong() > 0;
  v1::ListReportsResponse response;
  // Only the reports up to the page's end are kept, and only those on it are described.
  std::multimap<int64_t, v1::ForeignResult, std::greater<>> newest;
  RETURN_IF_ERROR(ForEachReport(store, [&](v1::ForeignResult& foreign) {
    if ((!request.id().empty() && !IdOf(foreign).starts_with(request.id())) ||
        (filters && !Matches(request.filter(), frameworks::SummaryOf(foreign))))
      return;
    response.set_total(response.total() + 1);
    const int64_t at_unix_s = foreign.reported_at_unix_s();
    newest.emplace(at_unix_s, std::move(foreign));
    if (std::ssize(newest) - limit > request.offset()) newest.erase(std::prev(newest.end()));
  }));
  int64_t index = 0;
  for (const auto& [at_unix_s, foreign] : newest) {
    if (index++ >= request.offset()) *response.add_reports() = frameworks::SummaryOf(foreign);
  }
  return response;
}

absl::StatusOr<v1::PruneResponse> WithdrawReport(Store& store, Committer& committer,
                                                 const v1::WithdrawReportRequest& request) {
  if (request.id().size() < 4) return Invalid("give a report's id, or at least 4 of its digits");
  std::vector<v1::ForeignResult> found;
  RETURN_IF_ERROR(ForEachReport(store, [&](v1::ForeignResult& foreign) {
    if (IdOf(foreign).starts_with(request.id()) && !(request.deny() && foreign.has_withdrawal()))
      found.push_back(std::move(foreign));
  }));
  if (found.empty()) return absl::NotFoundError("no report has the id " + Quoted(request.id()));
  if (found.size() > 1)
    return Invalid("the ids of ", found.size(), " reports start with ", Quoted(request.id()));
  const v1::Record record = WithdrawalOf(std::move(found[0]), request.deny(), request.why());
  RETURN_IF_ERROR(Validate(record));
  RETURN_IF_ERROR(committer.Commit(record).status());
  v1::PruneResponse response;
  response.set_pruned(1);
  return response;
}

absl::StatusOr<v1::PruneResponse> PruneReports(Store& store, Committer& committer,
                                               const v1::Filter& filter, bool dry_run) {
  constexpr ptrdiff_t kRecordsPerCommit = 1000;
  RETURN_IF_ERROR(CheckReportFilter(filter));
  std::vector<v1::Record> all;
  RETURN_IF_ERROR(ForEachReport(store, [&](v1::ForeignResult& foreign) {
    if (!foreign.has_withdrawal() && Matches(filter, frameworks::SummaryOf(foreign)))
      all.push_back(WithdrawalOf(std::move(foreign), /*deny=*/false, ""));
  }));
  for (auto next = all.begin(); !dry_run && next != all.end();) {
    const auto first = std::exchange(next, next + std::min(all.end() - next, kRecordsPerCommit));
    std::vector<v1::Record> batch(first, next);
    RETURN_IF_ERROR(committer.Commit(batch));
  }
  v1::PruneResponse response;
  response.set_pruned(std::ssize(all));
  return response;
}

std::map<std::string, int64_t> ReportCounter::Counts() {
  const MutexLock lock(mutex_);
  const absl::Time start = SteadyNow();
  if (start < good_until_) return counts_;
  std::map<std::string, int64_t> counts;
  const absl::Status read = ForEachReport(store_, [&](const v1::ForeignResult& foreign) {
    if (!foreign.has_withdrawal()) ++counts[frameworks::TunerOf(foreign)];
  });
  if (read.ok()) counts_ = std::move(counts);
  // A quick count is always made afresh.
  const absl::Duration took = SteadyNow() - start;
  if (took > absl::Milliseconds(20)) good_until_ = start + 50 * took;
  return counts_;
}

}  // namespace autotune
