#include "client/cli/models.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "autotune/records/records.h"
#include "client/formats/reader.h"

namespace autotune::cli {
namespace {

// This script prints its own errors on standard error.
constexpr const char* kLister = R"(import importlib.util, runpy, sys
if not importlib.util.find_spec("autotuned"):
    sys.exit(f"{sys.executable} lacks the autotuned package; docs/pytorch.md says how to install it")
runpy.run_module("autotuned.model", run_name="__main__"))";

absl::Status ListWithPython(const ModelOptions& model, const Defaults& defaults,
                            const InputSink& sink) {
  // -P keeps the current folder, which may hold a model's own code, off Python's path.
  std::vector<std::string> words = {model.python, "-P", "-c", kLister};
  words.insert(words.end(), model.arguments.begin(), model.arguments.end());
  words.insert(words.end(), {"--", model.source});
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });

  // Half a list must not be taken for the model, so none of it is read until Python has ended.
  const int listing = memfd_create("problems", MFD_CLOEXEC);
  const absl::Cleanup close_listing = [&] { close(listing); };
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, listing, STDOUT_FILENO);
  pid_t python = 0;
  const int error =
      posix_spawnp(&python, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Invalid("--python ", Quoted(model.python), ": ", std::strerror(error));
  int status = 0;
  waitpid(python, &status, 0);
  if (status != 0) return Invalid(Printable(model.source), ": its problems are not listed");
  std::ifstream file(absl::StrCat("/proc/self/fd/", listing), std::ios::binary);
  return ReadProblems(file, model.source, defaults, sink);
}

}  // namespace

absl::Status ReadModel(const Options& options, const InputSink& sink) {
  const ModelOptions& model = options.model;
  const std::filesystem::path path(model.source);
  const auto tag = [&](Input input) {
    if (!model.name.empty() || input.model.value_or("").empty())
      input.model = Printable(model.name.empty() ? path.stem().string() : model.name);
    return sink(std::move(input));
  };
  if (std::error_code ignored;
      model.source.starts_with("hf:") || absl::EndsWithIgnoreCase(model.source, ".onnx") ||
      path.filename() == "config.json" || std::filesystem::exists(path / "config.json", ignored)) {
    return ListWithPython(model, options.defaults, tag);
  }
  if (std::error_code ignored; model.source != "-" && !std::filesystem::exists(path, ignored))
    return Invalid(Quoted(model.source), " is no file; a Hugging Face model is written hf:NAME");
  if (!model.arguments.empty())
    return Invalid(Quoted(model.arguments[0]),
                   " is for a Hugging Face or an ONNX model, not a file of problems");
  return ReadProblemFiles({model.source}, options.defaults, tag);
}

absl::Status Models::Add(const Input& input) {
  if (!input.model || input.model->empty()) return absl::OkStatus();
  v1::Model& model = models_[*input.model];
  model.set_name(*input.model);
  if (input.kind == Input::kRemark) model.add_not_covered(input.name);
  if (!input.problem.ok()) return absl::OkStatus();
  v1::Problem*& call = calls_[{*input.model, input.problem->key()}];
  if (call == nullptr) *(call = model.add_calls()) = input.problem->proto();
  // The daemon refuses a count that is so large, and the sum cannot overflow.
  constexpr int64_t kTooMany = int64_t{1} << 60;
  call->set_count(std::min(call->count() + std::min(input.count.value_or(1), kTooMany), kTooMany));
  if (model.calls_size() <= kMaxCallsPerModel) return absl::OkStatus();
  return Invalid(Printable(model.name()), ": a model has at most ", kMaxCallsPerModel, " calls");
}

absl::Status Models::Put(Connection& connection) const {
  for (const auto& [name, model] : models_) {
    if (model.calls().empty()) continue;
    const absl::Status status = connection.Call<v1::PutModelResponse>("PutModel", model).status();
    if (!status.ok()) return At(Printable(name), status);
  }
  return absl::OkStatus();
}

}  // namespace autotune::cli
