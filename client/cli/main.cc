#include <algorithm>
#include <cstdio>

#include "autotune/base/command_line.h"
#include "client/cli/daemon_choice.h"
#include "client/cli/flags.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

enum ExitStatus : uint8_t { kAnswered = 0, kMissed = 1, kUsage = 2, kNoDaemon = 3 };

absl::Status ChooseDaemonFor(const std::string& command, Options& options) {
  const auto is_among = [&](std::initializer_list<absl::string_view> names) {
    return std::ranges::count(names, command) > 0;
  };
  // `run` chooses for itself, since it goes on without a daemon.
  if (is_among({"doctor", "describe", "problems", "run", "share", "stop"})) return absl::OkStatus();
  if (command == "tune") RETURN_IF_ERROR(ChooseOrStartDaemon(options));
  if (is_among({"tune", "candidates", "advise"})) return ChooseDaemon(DaemonNeed::kTarget, options);
  if (is_among({"devices", "retune"})) return ChooseDaemon(DaemonNeed::kDevices, options);
  return ChooseDaemon(command == "lookup" ? DaemonNeed::kOneTarget : DaemonNeed::kAnswers, options);
}

ExitStatus Run(const std::string& name, const Command& command, Options& options) {
  const absl::Status chosen = ChooseDaemonFor(name, options);
  const absl::StatusOr<bool> complete = chosen.ok() ? command(options) : chosen;
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) {
    Complain("cannot write to standard output");
    return kMissed;
  }
  if (complete.ok()) return *complete ? kAnswered : kMissed;
  Complain(complete.status().message());
  if (absl::IsInvalidArgument(complete.status())) return kUsage;
  if (!absl::IsUnavailable(complete.status())) return kMissed;
  if (chosen.ok() && !options.names_server && !options.uses_private_daemon && name != "share" &&
      name != "stop")
    Complain("`tune` and `run` start a private daemon, and --server names another.");
  return kNoDaemon;
}

// Moves the words after `run ... --` into the options. Returns how many are left.
int TakeProgram(const CLI::App& app, const std::vector<std::string>& words, Options& options) {
  const auto dashes = std::ranges::find(words, "--");
  const auto command = std::find_if(words.begin() + 1, dashes, [&](const std::string& word) {
    return !app.get_subcommands([&](const CLI::App* each) { return each->get_name() == word; })
                .empty();
  });
  if (dashes == words.end() || *command != "run") return static_cast<int>(words.size());
  options.command.assign(dashes + 1, words.end());
  return static_cast<int>(dashes - words.begin());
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
    app.parse(cli::TakeProgram(app, {argv, argv + argc}, options), argv);
  } catch (const CLI::Success& done) {
    return app.exit(done);
  } catch (const CLI::ParseError& error) {
    if (argc == 1) std::fputs(app.help().c_str(), stderr);
    const std::vector<std::string> words(argv, argv + argc);
    const std::vector<std::string> extras = app.remaining(/*recurse=*/true);
    if (app.got_subcommand("run") && std::ranges::count(words, "--") == 0 && !extras.empty() &&
        !extras[0].starts_with('-')) {
      cli::Complain("put -- before the program, as in: autotunectl run -- python serve.py");
    } else if (argc > 1) {
      cli::Complain(autotune::UsageError(app, words, error));
    }
    return cli::kUsage;
  }
  const auto given =
      std::ranges::find_if(commands, [](const auto& command) { return command.first->parsed(); });
  return cli::Run(given->first->get_name(), given->second, options);
}
