// Lets operators see and remove reports, which are other tuners' results. admin.proto has the
// contracts. Everything here is thread-safe.
#ifndef SERVER_ADMIN_REPORTS_H_
#define SERVER_ADMIN_REPORTS_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/admin.pb.h"
#include "storage/committer.h"

namespace autotune {

absl::StatusOr<v1::ListReportsResponse> ListReports(Store& store,
                                                    const v1::ListReportsRequest& request);

// Returns NOT_FOUND for an unknown id, and INVALID_ARGUMENT if several ids start that way.
absl::StatusOr<v1::PruneResponse> WithdrawReport(Store& store, Committer& committer,
                                                 const v1::WithdrawReportRequest& request);
absl::StatusOr<v1::PruneResponse> PruneReports(Store& store, Committer& committer,
                                               const v1::Filter& filter, bool dry_run);

// Counts each tuner's reports. That reads them all, so a slow count is reused for 50 times as long
// as it took.
class ReportCounter {
 public:
  explicit ReportCounter(Store& store) : store_(store) {}

  // Returns the last counts if the store cannot be read.
  std::map<std::string, int64_t> Counts();

 private:
  Store& store_;
  Mutex mutex_;
  std::map<std::string, int64_t> counts_ ABSL_GUARDED_BY(mutex_);
  absl::Time good_until_ ABSL_GUARDED_BY(mutex_) = absl::InfinitePast();
};

}  // namespace autotune

#endif  // SERVER_ADMIN_REPORTS_H_
