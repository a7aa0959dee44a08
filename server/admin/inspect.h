// Implements the calls that show an operator what is stored. admin.proto has the contracts.

#ifndef SERVER_ADMIN_INSPECT_H_
#define SERVER_ADMIN_INSPECT_H_

#include "absl/status/statusor.h"
#include "server/calls.h"
#include "server/devices/fleet.h"
#include "storage/sqlite/queries.h"

namespace autotune {

absl::StatusOr<v1::ListAnswersResponse> ListAnswers(Store& store,
                                                    const v1::ListAnswersRequest& request);
absl::StatusOr<v1::ListRulesResponse> ListRules(Store& store, const v1::ListRulesRequest& request);
absl::StatusOr<v1::Explanation> Explain(Store& store, const Fleet& fleet,
                                        const v1::Selector& selector);

// Holds the problem that a selector names, and every result for it, the current one first.
struct Selected {
  ScopedProblem scoped;
  std::vector<Listed> history;
};
absl::StatusOr<Selected> Select(Store& store, const Fleet& fleet, const v1::Selector& selector);

// Returns the answer that a lookup with the default constraints would get.
absl::StatusOr<v1::Answer> DefaultAnswer(const v1::TuningResult& result, const RuleSet& rules);

}  // namespace autotune

#endif  // SERVER_ADMIN_INSPECT_H_
