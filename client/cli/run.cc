// The run command.
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_join.h"
#include "autotune/base/atomic_file.h"
#include "autotune/problem/search_options.h"
#include "client/cli/commands.h"
#include "client/cli/daemon_choice.h"
#include "client/cli/output.h"
#include "client/cli/private_daemon.h"
#include "client/run/child.h"
#include "client/run/folder.h"
#include "client/run/queue_time.h"
#include "client/run/reporter.h"
#include "client/run/request_handler.h"

namespace autotune::cli {
namespace {

constexpr double kDefaultTuningBudgetS = 600;

void Say(const std::string& note) { Complain("autotuned: " + note); }

// Returns the name of the script or module, or else of the program. Other arguments may be secrets.
std::string NameOfProgram(const std::vector<std::string>& command) {
  if (command.empty()) return "python";
  std::string name = command[0];
  for (size_t i = command.size() - 1; i > 0; --i) {
    if (command[i].ends_with(".py") || (command[i - 1] == "-m" && !name.ends_with(".py")))
      name = command[i];
  }
  return Truncate(Printable(std::filesystem::path(name).filename().string()), 100);
}

absl::Status WriteRecording(v1::Model model, AtomicFile& file) {
  for (v1::Problem& call : *model.mutable_calls()) {
    call.set_model(model.name());
    file.Write(ToJson(call, JsonDefaults::kOmit) + "\n");
  }
  model.clear_calls();
  model.clear_served();
  file.Write(ToJson(model, JsonDefaults::kOmit) + "\n");
  return file.Commit();
}

// gRPC aborts or hangs if it cannot start its threads. CUDA needs far more than this.
absl::Status CheckAddressSpace() {
  constexpr rlim_t kLeastBytes = rlim_t{4} << 30;
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur >= kLeastBytes) return absl::OkStatus();
  return absl::ResourceExhaustedError("`ulimit -v` leaves too little memory");
}

// An error means that the usage is wrong.
absl::StatusOr<run::RunOptions> RunOptionsOf(const Options& options) {
  run::RunOptions run_options;
  run_options.name =
      options.model.name.empty() ? NameOfProgram(options.command) : Printable(options.model.name);
  ASSIGN_OR_RETURN(const v1::Target target, TargetOf(options));
  run_options.cache_state = target.cache_state();
  ASSIGN_OR_RETURN(run_options.constraints, ConstraintsOf(options));
  ASSIGN_OR_RETURN(run_options.search, SearchOf(options));
  if (!IsUtf8(options.build)) return Invalid("--build is not UTF-8 text");
  run_options.build_id = options.build;
  run_options.writes = !options.no_queue;
  if (options.tune) run_options.tuning_budget_s = kDefaultTuningBudgetS;
  if (!options.total_budget.empty()) {
    ASSIGN_OR_RETURN(run_options.tuning_budget_s,
                     ParseBudget("--total-budget", options.total_budget));
  }
  if (!options.max_wait.empty()) {
    const absl::StatusOr<double> max_wait_s = ParseSeconds(options.max_wait);
    if (!max_wait_s.ok()) return At("--max-wait", max_wait_s.status());
    run_options.max_wait_s = *max_wait_s;
  }
  return run_options;
}

// Owns every part of a run except the program itself.
class Session {
 public:
  // If this fails, the program runs without answers.
  static absl::StatusOr<std::unique_ptr<Session>> Begin(Options options,
                                                        run::RunOptions run_options) {
    RETURN_IF_ERROR(CheckAddressSpace());
    RETURN_IF_ERROR(ChooseOrStartDaemon(options));
    run_options.private_daemon = options.uses_private_daemon;
    run_options.address = options.connection.addresses;
    ASSIGN_OR_RETURN(std::shared_ptr<Connection> connection, Connect(options));
    RETURN_IF_ERROR(run::DaemonLink(*connection).Reach());
    ASSIGN_OR_RETURN(std::unique_ptr<run::Folder> folder, run::Folder::Create());
    return std::make_unique<Session>(std::move(run_options), std::move(connection),
                                     std::move(folder));
  }

  Session(run::RunOptions run_options, std::shared_ptr<Connection> connection,
          std::unique_ptr<run::Folder> folder)
      : options_(std::move(run_options)),
        connection_(std::move(connection)),
        folder_(std::move(folder)) {
    // This is longer than the run ever waits for the daemon.
    constexpr int64_t kPatienceS = 30;
    folder_->counters().patience_s =
        kPatienceS + std::llround(std::min(options_.tuning_budget_s.value_or(0), 1e9));
    folder_->Serve(std::bind_front(&run::RequestHandler::Reply, &handler_));
    reporter_.Start();
  }

  run::Environment Variables() const {
    run::Environment variables = folder_->Variables();
    // The program's own clients can then find a private daemon too.
    if (options_.private_daemon && !options_.address.starts_with("unix:/proc/"))
      variables["AUTOTUNED_SERVER"] = options_.address;
    return variables;
  }

  // A program that is held cannot act on a signal.
  void Interrupt() { tuner_.Stop(); }

  // `recording` may be null.
  void End(AtomicFile* recording) {
    tuner_.Stop();
    folder_->StopServing();
    RestartPrivateDaemon();
    const run::Outcome outcome = reporter_.Finish();
    if (recording != nullptr) {
      if (const absl::Status written = WriteRecording(outcome.model, *recording); !written.ok())
        Say(std::string(written.message()));
    }
    const absl::StatusOr<int> for_xla = xla_.QueueMisses();
    if (!for_xla.ok()) Say(absl::StrCat("the misses are not queued: ", for_xla.status().message()));
    std::vector<std::string> parts = {run::SummaryOf(outcome), xla_.Summary(), tuner_.Summary(),
                                      QueueSummary(reporter_.queued() + for_xla.value_or(0))};
    if (outcome.Seen() == 0 && !parts[1].empty()) parts[0].clear();
    for (const v1::SharedTunings& shared : configs_.Totals())
      parts.push_back(run::SharedText(shared));
    std::erase(parts, "");
    Say(absl::StrJoin(parts, "; "));
  }

 private:
  // A private daemon gets the misses only now, and may have been stopped or killed meanwhile.
  void RestartPrivateDaemon() {
    if (!workers_.HasNoted() || absl::IsDeadlineExceeded(daemon_.fault())) return;
    const absl::StatusOr<PrivateDaemon> own = PrivateDaemon::Locate();
    if (own.ok() && own->Reach().ok()) daemon_.Reconnect();
  }

  std::string QueueSummary(int64_t queued) {
    if (queued == 0) return "";
    const auto stats = daemon_.Ask<v1::StatsResponse>("Admin/Stats", v1::StatsRequest());
    const std::string time = stats.ok() ? run::QueueTime(*stats, BudgetOf(options_.search)) : "";
    return absl::StrCat(Counted(queued, "problem"), " queued for the next run",
                        time.empty() ? "" : ", ready in ", time);
  }

  const run::RunOptions options_;
  const std::shared_ptr<Connection> connection_;
  const std::unique_ptr<run::Folder> folder_;
  run::Notes notes_{Say};
  run::DaemonLink daemon_{*connection_};
  run::MissTuner tuner_{connection_, daemon_, options_, notes_};
  run::ProgramWorkers workers_{*connection_, options_, notes_};
  run::CallTable calls_{folder_->counters(), daemon_, tuner_, workers_, options_, notes_};
  run::XlaRelay xla_{daemon_, workers_, options_};
  run::ConfigRelay configs_{daemon_, options_, notes_};
  run::RequestHandler handler_{options_, calls_, xla_, configs_, notes_};
  run::Reporter reporter_{
      folder_->counters(), calls_, configs_, daemon_, workers_, options_, notes_};
};

// Prints the variables, and ends at the first byte of standard input, or at its end.
void ServeCaller(const run::Environment& variables) {
  const auto member = [](std::string* out, const auto& variable) {
    absl::StrAppend(out, JsonString(variable.first), ":", JsonString(variable.second));
  };
  Print(absl::StrCat("{", absl::StrJoin(variables, ",", member), "}\n"));
  std::fflush(stdout);
  std::getchar();
}

}  // namespace

absl::StatusOr<bool> RunProgram(const Options& options) {
  if (options.command.empty() != options.attach)
    return Invalid("give the program after --, as in: autotunectl run -- python serve.py");
  const run::Child child(options.command);
  ASSIGN_OR_RETURN(run::RunOptions run_options, RunOptionsOf(options));
  std::unique_ptr<AtomicFile> recording;
  if (!options.out.empty()) {
    ASSIGN_OR_RETURN(recording, AtomicFile::Create(options.out));
  }
  absl::StatusOr<std::unique_ptr<Session>> begun = Session::Begin(options, std::move(run_options));
  if (!begun.ok()) {
    Say(absl::StrCat("the program runs without tuned kernels: ", begun.status().message()));
    recording.reset();
    if (options.attach) return true;
    child.Replace();
  }
  std::unique_ptr<Session> session = *std::move(begun);
  int status = 0;
  if (options.attach) {
    ServeCaller(session->Variables());
  } else {
    status = child.Run(session->Variables(), [&] { session->Interrupt(); });
    run::EndOnSignal(status);
  }
  session->End(recording.get());
  session.reset();
  recording.reset();
  run::EndAs(status);
}

}  // namespace autotune::cli
