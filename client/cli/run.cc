// The run command.
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/atomic_file.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/run/child.h"
#include "client/run/desk.h"
#include "client/run/folder.h"
#include "client/run/outcome.h"

namespace autotune::cli {
namespace {

constexpr int kMostQueued = 1000;

void Say(const std::string& note) { Complain("autotuned: " + note); }

// The script or the module, if there is one. Other arguments may be secrets.
std::string NameOfProgram(const std::vector<std::string>& command) {
  if (command.empty()) return "python";
  std::string name = command[0];
  for (size_t i = command.size() - 1; i > 0; --i) {
    if (command[i].ends_with(".py") || (command[i - 1] == "-m" && !name.ends_with(".py")))
      name = command[i];
  }
  return Truncate(Printable(std::filesystem::path(name).filename().string()), 100);
}

// Returns how many it queued.
int QueueMisses(run::DaemonLink& daemon, const run::Scope& scope,
                const std::vector<v1::Problem>& misses, const v1::SearchOptions& search) {
  if (misses.empty()) return 0;
  const v1::Target& target = scope.request.target();
  if (!scope.list.cannot_tune().empty()) {
    Say(absl::StrCat("no worker has ", LibraryText(target.libraries(0)), " on ", target.device(),
                     ". Start one with: autotuned --device cuda --libraries '",
                     absl::StrReplaceAll(scope.library_folder, {{"'", R"('\'')"}}), "'"));
    return 0;
  }
  v1::LookupRequest request;
  *request.mutable_target() = target;
  *request.mutable_search() = search;
  request.set_queue(true);
  for (const v1::Problem& problem : misses) {
    if (request.problems_size() == kMostQueued) break;
    v1::Problem& asked = *request.add_problems() = problem;
    asked.clear_count();
  }
  const auto response = daemon.Call<v1::LookupResponse>("Lookup", request);
  if (response.ok())
    return static_cast<int>(std::ranges::count_if(response->answers(), &v1::Answer::queued));
  Say(absl::StrCat("the misses are not queued: ", response.status().message()));
  return 0;
}

absl::Status WriteRecording(v1::Model model, AtomicFile& file) {
  for (v1::Problem& call : *model.mutable_calls()) {
    call.set_model(model.name());
    file.Write(ToJson(call, JsonDefaults::kOmit) + "\n");
  }
  model.clear_calls();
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

// All of a run but the program itself.
class Session {
 public:
  // An error is wrong usage.
  absl::Status Read(const Options& options) {
    ASSIGN_OR_RETURN(*terms_.mutable_target(), TargetOf(options));
    ASSIGN_OR_RETURN(*terms_.mutable_constraints(), ConstraintsOf(options));
    ASSIGN_OR_RETURN(search_, SearchOf(options));
    if (!IsUtf8(options.build)) return Invalid("--build is not UTF-8 text");
    terms_.set_build_id(options.build);
    name_ =
        options.model.name.empty() ? NameOfProgram(options.command) : Printable(options.model.name);
    queues_ = !options.no_queue;
    if (!options.out.empty()) {
      ASSIGN_OR_RETURN(recording_, AtomicFile::Create(options.out));
    }
    return absl::OkStatus();
  }

  // After an error the program runs without us.
  absl::StatusOr<run::Environment> Begin(const Options& options) {
    RETURN_IF_ERROR(CheckAddressSpace());
    ASSIGN_OR_RETURN(connection_, Connect(options));
    daemon_ = std::make_unique<run::DaemonLink>(*connection_);
    RETURN_IF_ERROR(daemon_->Reach());
    ASSIGN_OR_RETURN(folder_, run::Folder::Create());
    xla_ = std::make_unique<run::XlaRelay>(*daemon_, terms_, queues_);
    desk_ = std::make_unique<run::Desk>(*daemon_, *xla_, terms_, folder_->path(), Say);
    folder_->Serve(std::bind_front(&run::Desk::Reply, desk_.get()));
    return folder_->Variables();
  }

  void End() {
    folder_->StopServing();
    const std::vector<run::Scope>& scopes = desk_->scopes();
    run::Outcome outcome = run::OutcomeOf(folder_->tally(), scopes);
    outcome.model.set_name(name_);
    if (recording_ != nullptr) {
      if (const absl::Status written = WriteRecording(outcome.model, *recording_); !written.ok())
        Say(std::string(written.message()));
    }
    for (size_t i = 0; i < scopes.size(); ++i) {
      const absl::Status counted = daemon_->CountUses(scopes[i].request.target(), outcome.used[i]);
      if (!counted.ok())
        Say(absl::StrCat("the answers are not counted as used: ", counted.message()));
    }
    int queued = 0;
    for (size_t i = 0; queues_ && i < scopes.size(); ++i)
      queued += QueueMisses(*daemon_, scopes[i], outcome.misses[i], search_);
    const absl::StatusOr<int> for_xla = xla_->QueueMisses(search_);
    if (!for_xla.ok()) Say(absl::StrCat("the misses are not queued: ", for_xla.status().message()));
    queued += for_xla.value_or(0);
    if (queues_ && !outcome.model.calls().empty()) {
      const auto put = daemon_->Call<v1::PutModelResponse>("PutModel", outcome.model);
      if (!put.ok()) Say(absl::StrCat("`report` will not show this run: ", put.status().message()));
    }
    std::string summary = xla_->Summary();
    if (summary.empty() || outcome.seen > 0)
      summary = absl::StrCat(run::SummaryOf(outcome), summary.empty() ? "" : "; ", summary);
    Say(absl::StrCat(summary,
                     queued > 0 ? absl::StrCat("; ", queued, queued == 1 ? " problem" : " problems",
                                               " queued for the next run")
                                : ""));
  }

 private:
  v1::ListOffersRequest terms_;
  v1::SearchOptions search_;
  std::string name_;
  bool queues_ = true;
  std::unique_ptr<AtomicFile> recording_;
  std::unique_ptr<Connection> connection_;
  std::unique_ptr<run::DaemonLink> daemon_;
  std::unique_ptr<run::XlaRelay> xla_;
  std::unique_ptr<run::Desk> desk_;
  std::unique_ptr<run::Folder> folder_;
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
  auto session = std::make_unique<Session>();
  RETURN_IF_ERROR(session->Read(options));
  const absl::StatusOr<run::Environment> variables = session->Begin(options);
  if (!variables.ok()) {
    Say(absl::StrCat("the program runs without tuned kernels: ", variables.status().message()));
    session.reset();
    if (options.attach) return true;
    child.Replace();
  }
  int status = 0;
  if (options.attach) {
    ServeCaller(*variables);
  } else {
    status = child.Run(*variables);
    run::EndOnSignal(status);
  }
  session->End();
  session.reset();
  run::EndAs(status);
}

}  // namespace autotune::cli
