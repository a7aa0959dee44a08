// The parts of `list` and `show` that print reports, which are other tuners' results.
#ifndef CLIENT_CLI_REPORTS_H_
#define CLIENT_CLI_REPORTS_H_

#include <string>

#include "absl/status/statusor.h"
#include "client/cli/options.h"

namespace autotune::cli {

absl::Status ListReports(const Options& options);
// Prints the reports under a list of answers. It prints nothing if there are none, or if the filter
// is one that only answers can meet.
absl::Status AppendReports(const Options& options);

// Prints the reports that have this id or name, and returns whether there were any.
absl::StatusOr<bool> ShowReports(const Options& options, const std::string& word, bool is_id);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_REPORTS_H_
