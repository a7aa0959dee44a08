// Each command returns whether it did all that was asked: every problem answered, every line taken.

#ifndef CLIENT_CLI_COMMANDS_H_
#define CLIENT_CLI_COMMANDS_H_

#include "absl/status/statusor.h"
#include "client/cli/options.h"

namespace autotune::cli {

absl::StatusOr<bool> Doctor(const Options& options);
absl::StatusOr<bool> Describe(const Options& options);
absl::StatusOr<bool> Stop(const Options& options);
absl::StatusOr<bool> Devices(const Options& options);
absl::StatusOr<bool> Problems(const Options& options);
absl::StatusOr<bool> Candidates(const Options& options);
absl::StatusOr<bool> Tune(const Options& options);
absl::StatusOr<bool> Lookup(const Options& options);
absl::StatusOr<bool> Advise(const Options& options);
// Ends this process as the program ends. It returns only if the run cannot begin.
absl::StatusOr<bool> RunProgram(const Options& options);

absl::StatusOr<bool> XlaPull(const Options& options);
absl::StatusOr<bool> XlaPush(const Options& options);
absl::StatusOr<bool> XlaConfig(const Options& options);

absl::StatusOr<bool> Top(const Options& options);
absl::StatusOr<bool> Stats(const Options& options);
absl::StatusOr<bool> Jobs(const Options& options);
// Shows progress until no job is left for which `counts` is true. About `expected` are at first.
absl::Status AwaitJobs(const Options& options, int64_t expected,
                       const std::function<bool(const v1::JobStatus&)>& counts);
absl::StatusOr<bool> List(const Options& options);
absl::StatusOr<bool> Show(const Options& options);
absl::StatusOr<bool> Diff(const Options& options);
absl::StatusOr<bool> ReportGains(const Options& options);
absl::StatusOr<bool> Rules(const Options& options);

absl::StatusOr<bool> SetRule(v1::Rule::Kind kind, bool lift, const Options& options);
absl::StatusOr<bool> Retune(const Options& options);
absl::StatusOr<bool> Cancel(const Options& options);
absl::StatusOr<bool> Prune(const Options& options);

absl::StatusOr<bool> Export(const Options& options);
absl::StatusOr<bool> Import(const Options& options);
absl::StatusOr<bool> Share(const Options& options);
absl::StatusOr<bool> Backup(const Options& options);
absl::StatusOr<bool> Check(const Options& options);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_COMMANDS_H_
