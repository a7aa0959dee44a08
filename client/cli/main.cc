#include <algorithm>
#include <cstdio>

#include "client/cli/flags.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

enum ExitStatus : uint8_t { kAnswered = 0, kMissed = 1, kUsage = 2, kNoDaemon = 3 };

ExitStatus Run(const Command& command, const Options& options) {
  const absl::StatusOr<bool> complete = command(options);
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    Complain("cannot write to standard output");
    return kMissed;
  }
  if (complete.ok()) return *complete ? kAnswered : kMissed;
  Complain(complete.status().message());
  if (absl::IsInvalidArgument(complete.status())) return kUsage;
  return absl::IsUnavailable(complete.status()) ? kNoDaemon : kMissed;
}

}  // namespace
}  // namespace autotune::cli

// NOLINTNEXTLINE(bugprone-exception-escape): CLI11 throws otherwise only for a misdeclared flag.
int main(int argc, char** argv) {
  namespace cli = autotune::cli;
  CLI::App app("Asks autotuned for the fastest correct algorithms.", "autotunectl");
  cli::Options options;
  const auto commands = cli::AddCommands(app, options);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    cli::Complain(absl::StrCat(error.what(), "; see --help"));
    return cli::kUsage;
  }
  const auto given =
      std::ranges::find_if(commands, [](const auto& command) { return command.first->parsed(); });
  return cli::Run(given->second, options);
}
