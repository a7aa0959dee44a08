// The calls that show an operator something, and change nothing. admin.proto has the contracts.

#ifndef SERVER_INSPECT_H_
#define SERVER_INSPECT_H_

#include "absl/status/statusor.h"
#include "server/node.h"
#include "storage/queries.h"

namespace autotune {

v1::DaemonStats OwnStats(Node& node);

absl::StatusOr<v1::StatsResponse> Stats(Node& node, const v1::StatsRequest& request);
absl::StatusOr<v1::ListDevicesResponse> ListDevices(Node& node,
                                                    const v1::ListDevicesRequest& request);
absl::StatusOr<v1::ListJobsResponse> ListJobs(Node& node, const v1::ListJobsRequest& request);
absl::StatusOr<v1::ListAnswersResponse> ListAnswers(Node& node,
                                                    const v1::ListAnswersRequest& request);
absl::StatusOr<v1::ListRulesResponse> ListRules(Node& node, const v1::ListRulesRequest& request);
absl::StatusOr<v1::Explanation> Explain(Node& node, const v1::Selector& selector);

// A selector's question, and every result for it, the current one first.
struct Selected {
  Question question;
  std::vector<Listed> history;
};
absl::StatusOr<Selected> Select(Node& node, const v1::Selector& selector);

// What a lookup with the default constraints would get.
absl::StatusOr<v1::Answer> DefaultAnswer(const v1::TuningResult& result, const RuleSet& rules);

// `limit`, or `fallback` for 0. INVALID_ARGUMENT above `most`.
absl::StatusOr<int> LimitOr(int limit, int fallback, int most = 10'000);

}  // namespace autotune

#endif  // SERVER_INSPECT_H_
