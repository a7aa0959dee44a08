#include <CLI/CLI.hpp>
#include <cstdio>
#include <map>
#include <string>

#include "absl/strings/str_replace.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/formats/cells.h"

namespace autotune::cli {
namespace {

using Command = absl::StatusOr<bool> (*)(const Options&);

enum ExitStatus : uint8_t { kAnswered = 0, kMissed = 1, kUsage = 2, kNoDaemon = 3 };

void AddShapeFlags(CLI::App& command, const char* name, ProblemKind kind, Options& options) {
  CLI::App& form = *command.add_subcommand(name, "One problem, given by flags");
  form.callback([&options, kind] { options.kind = kind; });
  for (const FieldSpec& spec : FieldsOf(kind)) {
    const std::string field = spec.name;
    if (field == "dtype" || field == "layout" || field == "direction") continue;
    std::string names = "--" + absl::StrReplaceAll(field, {{"_", "-"}});
    if (field.find('_') != std::string::npos) names += ",--" + field;
    const auto store = [&options, field](const CLI::results_t& values) {
      options.fields[field] = Trimmed(values.back());
      return true;
    };
    CLI::Option* option = form.add_option(names, store, spec.help);
    if (spec.is_switch) option->expected(0, 1)->default_str("true");
  }
}

void AddInputFlags(CLI::App& command, Options& options) {
  command.add_option("FILE", options.files, "Files of problems; - is standard input");
  command.add_option("--dtype", options.defaults.dtype, "Where the input names no type")
      ->capture_default_str();
  command.add_option("--layout", options.defaults.layout, "Where it names no layout")
      ->capture_default_str();
  command
      .add_option("--direction", options.defaults.direction,
                  "forward, backward_input or backward_filter")
      ->capture_default_str();
  command.add_option("--conv-batch", options.defaults.conv_batch,
                     "Replaces every convolution's batch size");
  AddShapeFlags(command, "conv", ProblemKind::kConvolution, options);
  AddShapeFlags(command, "matmul", ProblemKind::kMatmul, options);
  command.require_subcommand(0, 1);
}

void AddSearchFlags(CLI::App& command, Options& options) {
  command.add_option("--device", options.device, "A device model, or words of one, such as h100");
  command.add_option("--library", options.libraries, "Such as cudnn=9.19.0")
      ->delimiter(',')
      ->allow_extra_args(false);
  command.add_option("--effort", options.effort, "quick tries the library's suggestions only")
      ->check(CLI::IsMember({"quick", "full"}))
      ->capture_default_str();
  command.add_option("--budget", options.budget, "Seconds for each problem; default 60");
}

void AddAnswerFlags(CLI::App& command, Options& options) {
  command.add_option("--cache", options.cache, "The state of L2 before each timed run")
      ->check(CLI::IsMember({"cold", "warm"}))
      ->capture_default_str();
  command.add_option("--max-workspace", options.max_workspace, "Such as 0 or 32MiB");
  command.add_option("--allow", options.allow, "nondeterministic,reduced-precision")
      ->delimiter(',')
      ->allow_extra_args(false);
}

std::map<CLI::App*, Command> AddCommands(CLI::App& app, Options& options) {
  app.fallthrough()->require_subcommand(1);
  app.set_version_flag("--version", AUTOTUNE_VERSION);
  app.add_option("--server", options.server, "HOST:PORT")
      ->envname("AUTOTUNED_SERVER")
      ->capture_default_str();
  app.add_flag("--json", options.json, "Print one JSON object per line");

  std::map<CLI::App*, Command> commands;
  const auto add = [&](const char* name, Command run, const char* help) {
    return commands.emplace(app.add_subcommand(name, help), run).first->first;
  };
  add("devices", Devices, "What the daemon can tune on or answer for");
  CLI::App* problems =
      add("problems", Problems, "Print the problems in the files; needs no daemon");
  CLI::App* candidates = add("candidates", Candidates, "List every candidate, unmeasured");
  CLI::App* tune = add("tune", Tune, "Answer from the store, and measure what is missing");
  CLI::App* lookup = add("lookup", Lookup, "Answer from the store alone");
  CLI::App* advise =
      add("advise", Advise, "Tune a convolution's equivalent layouts, and rank them");
  for (CLI::App* command : {problems, candidates, tune, lookup, advise})
    AddInputFlags(*command, options);
  for (CLI::App* command : {candidates, tune, lookup, advise}) AddSearchFlags(*command, options);
  for (CLI::App* command : {tune, lookup, advise}) AddAnswerFlags(*command, options);
  for (CLI::App* command : {tune, lookup}) {
    command->add_flag("--xla-list", options.xla_list,
                      "Only matmul algorithms in the list that XLA asks for");
    command->add_option("--build", options.build,
                        "Under this id, a problem's first reply never changes");
  }
  lookup->add_flag("--heuristic", options.heuristic,
                   "Answer a miss with the library's unmeasured pick");
  lookup->add_flag("--queue", options.queue, "Tune a miss in the background");
  return commands;
}

ExitStatus Run(Command command, const Options& options) {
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
  return cli::Run(commands.at(app.get_subcommands().front()), options);
}
