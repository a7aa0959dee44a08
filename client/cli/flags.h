// Declares the commands and their flags.

#ifndef CLIENT_CLI_FLAGS_H_
#define CLIENT_CLI_FLAGS_H_

#include <CLI/CLI.hpp>
#include <functional>
#include <map>

#include "absl/status/statusor.h"
#include "client/cli/options.h"

namespace autotune::cli {

using Command = std::function<absl::StatusOr<bool>(const Options&)>;

// Returns the function of each subcommand that it adds. Parsing with `app` fills in `options`.
std::map<CLI::App*, Command> AddCommands(CLI::App& app, Options& options);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_FLAGS_H_
