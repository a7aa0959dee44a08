#include "client/cli/flags.h"

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/command_line.h"
#include "client/cli/commands.h"
#include "client/cli/examples.h"
#include "client/formats/cells.h"

namespace autotune::cli {
namespace {

void AddShapeFlags(CLI::App& command, const char* name, ProblemKind kind, Options& options) {
  CLI::App& form = *command.add_subcommand(name, kind == ProblemKind::kMatmul
                                                     ? "One matmul, given by flags"
                                                     : "One convolution, given by flags");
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
    const bool is_size = !absl::StrContains(field, "dtype") &&
                         !absl::StrContains(field, "layout") && field != "name" &&
                         field != "activation" && field != "epilogue";
    if (is_size) option->type_name("N");
    if (spec.is_switch) option->expected(0, 1)->default_str("true");
  }
}

void AddModelFlags(CLI::App& command, ModelOptions& model) {
  CLI::App& form = *command.add_subcommand("model", "The problems of a whole model");
  form.add_option("SOURCE", model.source,
                  "hf:NAME or hf:DIR, an ONNX file, or a file of problems such as a recording")
      ->required();
  form.add_option("--name", model.name, "For `report`; default: from the source");
  form.add_option("--python", model.python, "A Python that has the autotuned package")
      ->capture_default_str();
  const auto pass_on = [&](const std::string& name, const char* help) {
    const auto keep = [&model, name](const std::string& value) {
      model.arguments.push_back(name + "=" + value);
    };
    form.add_option(name)->description(help)->each(keep)->take_all();
  };
  pass_on("--tokens", "Such as 128, 1,8,64 or 1..512");
  pass_on("--batch", "Sequences or images in a step; default 1");
  pass_on("--tp", "vLLM's tensor-parallel size");
  pass_on("--engine", "transformers or vllm; default: vllm with --tp or a range of tokens");
  pass_on("--dtype", "Of the weights; default: the model's own");
  pass_on("--autocast", "f16 or bf16");
  pass_on("--image-size", "Of the images that a model reads, such as 448 or 448,672x448");
  pass_on("--seconds", "Of the sound that a speech model reads");
  pass_on("--resolution", "Of the images that a pipeline makes, such as 512,1024x768");
  pass_on("--steps", "Denoising steps; default: the pipeline's own");
  pass_on("--guidance", "The guidance scale; default: the pipeline's own");
  pass_on("--dim", "NAME=SIZE, for a dimension that an ONNX file leaves open");
  for (const auto& [name, help] :
       {std::pair("--train", "With the backward pass"),
        {"--channels-last", "Images and filters in that memory format"}}) {
    form.add_flag_callback(
        name, [&model, flag = name] { model.arguments.emplace_back(flag); }, help);
  }
}

void AddInputFlags(CLI::App& command, Options& options) {
  command.add_option("FILE", options.files, "Files or folders of problems; - is standard input");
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
  AddModelFlags(command, options.model);
  command.require_subcommand(0, 1);
}

void AddLibraryFlag(CLI::App& command, Options& options) {
  command
      .add_option("--library", options.libraries,
                  "Where the daemon has several versions, such as cudnn=9.19.0")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void AddTargetFlags(CLI::App& command, Options& options) {
  command.add_option("--device", options.device, "A device model, or words of one, such as h100");
  AddLibraryFlag(command, options);
}

void AddSearchFlags(CLI::App& command, Options& options) {
  TakesOneOf(command.add_option("--effort", options.effort,
                                "quick tries only the library's suggestions, and race only the "
                                "winners of nearby problems"),
             {"race", "quick", "full"})
      ->capture_default_str();
  command.add_option("--budget", options.budget, "For each problem, such as 10s (default: 60s)");
}

void AddAnswerFlags(CLI::App& command, Options& options) {
  TakesOneOf(command.add_option("--cache", options.cache,
                                "The state of the L2 cache before each timed run"),
             {"cold", "warm"})
      ->capture_default_str();
  command.add_option("--max-workspace", options.max_workspace,
                     "The most scratch memory, such as 0 or 32MiB");
  command
      .add_option("--allow", options.allow,
                  "Admit nondeterministic or reduced-precision algorithms, or both with a comma")
      ->delimiter(',')
      ->allow_extra_args(false);
}

void AddReplyFlags(CLI::App& command, Options& options) {
  command.add_option("--build", options.build,
                     "Under this id, a problem's first reply never changes");
}

void AddMissFlags(CLI::App& command, Options& options) {
  command.add_flag("--heuristic", options.heuristic,
                   "Answer a miss with the library's unmeasured pick");
  command.add_flag("--queue", options.queue, "Tune a miss in the background");
}

void AddGpuFlags(CLI::App& command, Options& options) {
  command.add_option("--gpu", options.gpu, "Which GPU, from 0")->check(CLI::Range(0, 1000));
  command
      .add_option("--libraries", options.library_folder, "Use the cuDNN and cuBLAS of this folder")
      ->type_name("DIR");
}

void AddFilterFlags(CLI::App& command, Options& options) {
  FilterOptions& filter = options.filter;
  // An unset shell variable must not widen a filter.
  const auto add = [&](const char* name, auto& value, const char* help) {
    command.add_option(name, value, help)->group("Filter")->check([](const std::string& text) {
      return Trimmed(text).empty() ? "it is empty" : "";
    });
  };
  add("--device", options.device, "Words of a device model, such as h100");
  add("--library", filter.library,
      "Such as cudnn or cudnn=9.19.0; for reports, a tuner such as triton");
  add("--operation", filter.operation,
      "matmul, conv, forward, backward_input, backward_filter or fused");
  add("--dtype", filter.dtype, "Of the input");
  add("--match", filter.match, "Part of the name or the key");
  add("--older-than", filter.older_than, "Tuned that long ago, such as 30d");
  add("--newer-than", filter.newer_than, "Tuned since then");
  add("--unused-for", filter.unused_for, "Not served since then");
  add("--min-speedup", filter.min_speedup, "Over the default");
  add("--max-speedup", filter.max_speedup, "Over the default");
}

void AddConflictFlags(CLI::App& command, Options& options) {
  command.add_flag("--replace", options.replace, "A conflicting result becomes the next revision");
  command
      .add_flag("--keep-faster", options.keep_faster,
                "It does so only if it is faster than the stored one")
      ->excludes("--replace");
}

void AddExamples(CLI::App& command, const std::string& path) {
  SetExamples(command, "autotunectl", ExamplesOf(path));
  for (CLI::App* each : command.get_subcommands({}))
    AddExamples(*each, path.empty() ? each->get_name() : path + " " + each->get_name());
}

class CommandBuilder {
 public:
  CommandBuilder(CLI::App& app, Options& options) : app_(app), options_(options) {}

  void Connection() {
    ConnectionOptions& connection = options_.connection;
    app_.add_option("--server", connection.addresses,
                    "HOST:PORT, or several with commas (AUTOTUNED_SERVER)")
        ->each([&named = options_.names_server](const std::string& /*address*/) { named = true; })
        ->capture_default_str();
    options_.names_server = !absl::NullSafeStringView(std::getenv("AUTOTUNED_SERVER")).empty();
    app_.add_option("--token-file", connection.token_file,
                    "Holds a bearer token (AUTOTUNED_TOKEN_FILE, or AUTOTUNED_TOKEN itself)");
    app_.add_flag("--tls", connection.tls,
                  "Use TLS with the system's authorities (AUTOTUNED_TLS=1)");
    app_.add_option("--tls-ca", connection.ca_file,
                    "Use TLS with this authority (AUTOTUNED_TLS_CA)");
    app_.add_option("--tls-cert", connection.certificate_file,
                    "For mutual TLS (AUTOTUNED_TLS_CERT)");
    app_.add_option("--tls-key", connection.key_file, "Its private key (AUTOTUNED_TLS_KEY)");
  }

  void Tuning() {
    group_ = "Tuning";
    CLI::App& doctor = Add("doctor", Doctor, "Test this host's GPU and libraries; needs no daemon");
    AddGpuFlags(doctor, options_);
    doctor.add_option("--budget", options_.budget,
                      "Seconds for each of its two tunings; default 15");
    doctor.add_option("--report", options_.out, "Write all that it recorded, for a bug report")
        ->type_name("FILE");
    CLI::App& describe =
        Add("describe", Describe, "Write this host's GPU as a file for hosts without one",
            {AddGpuFlags});
    describe.add_option("FILE,--out", options_.out, "Default: standard output");
    describe.add_option("--target", options_.device, "A known GPU in its place, such as a100");
    Add("devices", Devices, "What the daemon can tune on or answer for");
    Add("problems", Problems, "Print the problems in the files; needs no daemon", {AddInputFlags});
    Add("candidates", Candidates, "List every candidate, unmeasured",
        {AddInputFlags, AddTargetFlags, AddSearchFlags});
    CLI::App& tune =
        Add("tune", Tune, "Answer from the store, and measure what is missing",
            {AddInputFlags, AddTargetFlags, AddSearchFlags, AddAnswerFlags, AddReplyFlags});
    tune.add_option("--total-budget", options_.total_budget,
                    "For all problems, such as 10m; it goes where count times time is greatest");
    tune.add_flag("--together", options_.together,
                  "Treat problems that differ in one size as a family, as for a range or a model");
    tune.add_flag("--alone", options_.alone, "Give each member of a family its own search")
        ->excludes("--together");
    tune.add_flag("--no-queue", options_.no_queue,
                  "Do not deepen a family's short races in idle time");
    CLI::App& lookup = Add("lookup", Lookup, "Answer from the store alone",
                           {AddInputFlags, AddTargetFlags, AddSearchFlags, AddAnswerFlags,
                            AddReplyFlags, AddMissFlags});
    lookup.add_flag("--neighbour,--neighbor", options_.neighbour,
                    "Answer a miss with a nearby shape's winner, unmeasured");
    for (CLI::App* command : {&tune, &lookup}) {
      command->add_flag("--xla-list", options_.xla_list,
                        "Only matmul algorithms in the list that XLA asks for");
    }
    Add("advise", Advise, "Tune a convolution's equivalent layouts, and rank them",
        {AddInputFlags, AddTargetFlags, AddSearchFlags, AddAnswerFlags});
  }

  void Running() {
    CLI::App& run = Add("run", RunProgram, "Run an unchanged program with the tuned kernels",
                        {AddSearchFlags, AddAnswerFlags, AddReplyFlags});
    // main takes what comes after the dashes, which CLI11 would not keep word for word.
    run.add_option("COMMAND")
        ->description("After --")
        ->expected(0, 1000)
        ->check([](const std::string& /*word*/) {
          return "put -- before the program, as in: autotunectl run -- python serve.py";
        });
    run.add_option("--name", options_.model.name, "For `report`; default: the script's");
    run.add_option("--record", options_.out, "Write the calls, for `tune model`")
        ->type_name("FILE");
    CLI::Option* const tune =
        run.add_flag("--tune", options_.tune, "Hold the program at each miss, until that is tuned");
    run.add_option("--total-budget", options_.total_budget,
                   "How long --tune may hold the program in all; default 10m")
        ->needs(tune);
    run.add_flag("--no-queue", options_.no_queue, "Only read from the daemon")->excludes(tune);
    run.add_option("--max-wait", options_.max_wait,
                   "How long Triton, Inductor or Helion waits for a rank that tunes the same "
                   "kernel; default 2m, and up to 20m for Helion");
    run.add_flag("--attach", options_.attach, "For the Python package")->group("");
    Add("stop", Stop, "End the private daemon that tune or run started for you");
  }

  void Xla() {
    CLI::App& xla = *app_.add_subcommand("xla", "Give XLA its answers, or take its own")
                         ->group(group_)
                         ->require_subcommand(1);
    CLI::App& pull =
        Add("pull", XlaPull, "Write the results for XLA's keys",
            {AddTargetFlags, AddSearchFlags, AddAnswerFlags, AddReplyFlags, AddMissFlags}, &xla);
    pull.add_option("--out", options_.out, "A results file, or a cache folder")->required();
    pull.add_option("--jax", options_.jax, "Write what this version of JAX reads; default: 0.11");
    pull.add_option("--cuda", options_.cuda, "From JAX 0.11 on: its CUDA runtime, such as 13.0.0");
    pull.add_flag("--tune", options_.tune, "Wait until the misses are tuned");
    CLI::App& push = Add("push", XlaPush, "Share what XLA measured itself", {AddLibraryFlag}, &xla);
    push.add_option("--jax", options_.jax,
                    "It and --cuda are taken so that pull's flags serve here too");
    push.add_option("--cuda", options_.cuda)->group("");
    for (CLI::App* command : {&pull, &push}) {
      command
          ->add_option("FILE", options_.files,
                       command == &pull ? "HLO, XLA's log of misses, or results" : "XLA's results")
          ->required();
      command
          ->add_option("--key-version", options_.key_version, "XLA's, where a file leaves it out")
          ->check(CLI::PositiveNumber);
    }
    Add("config", XlaConfig, "Print answers as backend_config JSON",
        {AddInputFlags, AddTargetFlags, AddAnswerFlags, AddReplyFlags}, &xla)
        .add_flag("--heuristic", options_.heuristic,
                  "Answer a miss with the library's unmeasured pick");
  }

  void Seeing() {
    group_ = "Seeing";
    Add("top", Top, "A live dashboard; q quits")
        .add_option("--interval", options_.interval_s, "In seconds")
        ->check(CLI::Range(0.1, 3600.0));
    Add("stats", Stats, "The dashboard, once");
    CLI::App& jobs = Add("jobs", Jobs, "What is running and queued");
    jobs.add_flag("--wait", options_.wait, "Wait until no job is left");
    CLI::App& list =
        Add("list", List, "Stored answers, and other tuners' reports", {AddFilterFlags});
    TakesOneOf(
        list.add_option("WHAT", options_.listed, "Default: both, or with --json the answers"),
        {"answers", "reports"});
    TakesOneOf(list.add_option("--sort", options_.sort, "The last four put the largest first"),
               {"key", "name", "time", "speedup", "age", "uses"});
    list.add_flag("--reverse", options_.reverse, "In the opposite order");
    list.add_option("--page", options_.page, "From 1")->check(CLI::Range(1, 1'000'000'000));
    Add("show", Show, "Explain an answer or a report, given by its name, its id or its problem",
        {AddInputFlags, AddTargetFlags, AddAnswerFlags})
        .get_option("FILE")
        ->description("Names or ids, as `list` shows them, or files of problems");
    CLI::App& diff =
        Add("diff", Diff, "Compare two library versions, or two devices", {AddFilterFlags});
    diff.add_option("FROM", options_.from, "Such as 9.10.2, or a100")->required();
    diff.add_option("TO", options_.to, "Such as 9.19.0, or h100")->required();
    CLI::App& report = Add("report", ReportGains, "What each model gains on each device",
                           {AddTargetFlags, AddAnswerFlags});
    report.add_option("MODEL", options_.models, "Default: all");
    report.add_option("--html", options_.out, "Write one page with charts")->type_name("FILE");
    for (CLI::App* command : {&jobs, &list, &diff, &report})
      command->add_option("--limit", options_.limit, "How many to print")
          ->check(CLI::Range(1, 10'000));
    Add("rules", Rules, "The pins and denials in force");
  }

  void Steering() {
    group_ = "Steering";
    AddRule("pin", v1::Rule::PIN, false, "Keep serving one checked algorithm for a problem");
    AddRule("unpin", v1::Rule::PIN, true, "Lift a pin");
    AddRule("deny", v1::Rule::DENY, false, "Never serve an algorithm, for one problem or for all");
    AddRule("undeny", v1::Rule::DENY, true, "Lift a denial");
    CLI::App& retune = Add("retune", Retune, "Tune stored problems again, the most used first",
                           {AddFilterFlags, AddSearchFlags});
    retune.add_option("--to", options_.to, "The library version to tune for");
    retune.add_flag("--wait", options_.wait,
                    "Wait for the jobs, and show what the new version changes");
    CLI::App& cancel = Add("cancel", Cancel, "End jobs");
    cancel.add_option("ID", options_.job_ids, "From `jobs`");
    cancel.add_flag("--background", options_.background, "Every job that no caller waits for");
    CLI::App& prune = Add(
        "prune", Prune, "Remove answers, builds' replies, other tuners' reports, models, or losses",
        {AddFilterFlags});
    TakesOneOf(
        prune.add_option("WHAT", options_.what, "answers, builds, reports, models or losses"),
        {"answers", "builds", "reports", "models", "losses"})
        ->capture_default_str();
    AddReportFlag(prune);
    for (CLI::App* command : {&retune, &prune}) {
      command->add_flag("--all", options_.all, "In place of a filter");
      command->add_flag("--dry-run", options_.dry_run, "Only count");
    }
  }

  void Store() {
    group_ = "The store";
    CLI::App& export_lines =
        Add("export", Export, "Write the store as sorted JSON lines, or for TunableOp",
            {AddFilterFlags, AddAnswerFlags});
    export_lines.add_option("FILE,--out", options_.out, "Default: standard output");
    TakesOneOf(
        export_lines.add_option("--format", options_.format, "tunableop is PyTorch's results file"),
        {"json", "tunableop"})
        ->capture_default_str();
    export_lines.add_option("--torch", options_.torch, "For tunableop: PyTorch's version");
    export_lines
        .add_option("--alignment", options_.alignment,
                    "For PyTorch 2.14: every matrix is aligned to this many bytes")
        ->check(CLI::IsMember({1, 2, 4, 8, 16, 32, 64, 128, 256}));
    CLI::App& import_lines = Add("import", Import, "Add an export, and report its conflicts");
    import_lines.add_option("FILE", options_.files, "- is standard input")->required();
    AddConflictFlags(import_lines, options_);
    Add("share", Share, "Import your private store into the daemon that --server names",
        {AddFilterFlags, AddConflictFlags});
    Add("backup", Backup, "Copy the store while it is in use")
        .add_option("FILE,--out", options_.out, "On this host")
        ->required();
    Add("check", Check, "Verify the store and every record in it");
  }

  std::map<CLI::App*, Command> commands;

 private:
  using FlagSet = void (*)(CLI::App&, Options&);

  CLI::App& Add(const char* name, Command run, const char* help,
                std::initializer_list<FlagSet> flag_sets = {}, CLI::App* parent = nullptr) {
    CLI::App& command =
        *(parent != nullptr ? parent : &app_)->add_subcommand(name, help)->group(group_);
    for (const FlagSet add_flags : flag_sets) add_flags(command, options_);
    commands.emplace(&command, std::move(run));
    return command;
  }

  void AddReportFlag(CLI::App& command) {
    command
        .add_option("--report", options_.report,
                    "Another tuner's result, by the id that `list reports` shows")
        ->type_name("ID");
  }

  void AddRule(const char* name, v1::Rule::Kind kind, bool lift, const char* help) {
    CLI::App& command = Add(name, std::bind_front(SetRule, kind, lift), help,
                            {AddInputFlags, AddTargetFlags, AddAnswerFlags});
    command.get_option("FILE")->description("Names or ids of answers, or files of problems");
    command.add_option("--why,--reason", options_.why, "Kept with your name and the time")
        ->required(!lift);
    if (kind == v1::Rule::DENY) AddReportFlag(command);
    if (kind == v1::Rule::PIN && lift) return;
    command.add_option(
        "--algorithm", options_.algorithm,
        "As `show` prints it; a denial of 23 alone covers all knobs. Default: the one served");
  }

  CLI::App& app_;
  Options& options_;
  const char* group_ = "";
};

}  // namespace

std::map<CLI::App*, Command> AddCommands(CLI::App& app, Options& options) {
  app.formatter(std::make_shared<PlainHelp>());
  app.fallthrough()->require_subcommand(1);
  app.set_version_flag("--version", AUTOTUNE_VERSION);
  app.add_flag("--json", options.json, "Print one JSON object per line");
  CommandBuilder builder(app, options);
  builder.Connection();
  builder.Tuning();
  builder.Running();
  builder.Xla();
  builder.Seeing();
  builder.Steering();
  builder.Store();
  AddExamples(app, "");
  return builder.commands;
}

}  // namespace autotune::cli
