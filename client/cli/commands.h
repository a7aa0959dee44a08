// Each command returns whether every problem was answered.
#ifndef AUTOTUNE_CLIENT_CLI_COMMANDS_H_
#define AUTOTUNE_CLIENT_CLI_COMMANDS_H_

#include "absl/status/statusor.h"
#include "client/cli/options.h"

namespace autotune::cli {

absl::StatusOr<bool> Devices(const Options& options);
absl::StatusOr<bool> Problems(const Options& options);
absl::StatusOr<bool> Candidates(const Options& options);
absl::StatusOr<bool> Tune(const Options& options);
absl::StatusOr<bool> Lookup(const Options& options);
absl::StatusOr<bool> Advise(const Options& options);

}  // namespace autotune::cli

#endif  // AUTOTUNE_CLIENT_CLI_COMMANDS_H_
