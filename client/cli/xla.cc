// The xla commands: pull, push and config.
#include <filesystem>
#include <set>
#include <tuple>
#include <vector>

#include "autotune/base/atomic_file.h"
#include "autotune/xla/call.h"
#include "autotune/xla/config.h"
#include "autotune/xla/result.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/formats/json_lines.h"
#include "client/formats/xla_results.h"

namespace autotune::cli {
namespace {

// Hands `send` the inputs a call's worth at a time.
absl::Status ForEachBatch(const Options& options,
                          const std::function<absl::Status(std::vector<Input>&)>& send) {
  std::vector<Input> batch;
  size_t bytes = 0;
  RETURN_IF_ERROR(ReadInputs(
      options,
      [&](Input input) {
        if (input.xla_key && input.xla_key->version() == 0)
          input.xla_key->set_version(options.key_version);
        bytes += (input.xla_key ? input.xla_key->ByteSizeLong() : 0) +
                 (input.xla_result ? input.xla_result->ByteSizeLong() : 0);
        batch.push_back(std::move(input));
        if (batch.size() < 1000 && bytes < (4 << 20)) return absl::OkStatus();
        bytes = 0;
        std::vector<Input> full = std::exchange(batch, {});
        return send(full);
      },
      Fusions::kKeep));
  return send(batch);
}

absl::Status NoKey(const Input& input) {
  return input.problem.ok()
             ? Invalid("this is no key of XLA's; give HLO, XLA's log of misses, or a results file")
             : input.problem.status();
}

// Prints what came of each key.
class Outcomes {
 public:
  explicit Outcomes(bool json) : json_(json) {}

  void Add(const Input& input, v1::Answer answer) {
    if (!input.name.empty()) answer.set_name(input.name);
    const std::string label =
        input.problem.ok() || input.where.empty() ? Label(input) : input.where;
    // Most fusions have nothing to tune, so only a library call counts as missed.
    const bool routine =
        input.kind == Input::kFusion && !answer.has_xla_result() && !answer.has_error();
    complete_ &= routine || answer.has_xla_result();
    if (answer.has_error())
      Complain(input.xla_key ? label + ": " + answer.error() : answer.error());
    if (json_) return PrintJson(answer);
    if (routine) {
      ++plain_fusions_;
    } else {
      table_.Add({label, SourceWord(answer.source()), answer.description()});
    }
  }

  bool Finish() const {
    Print(table_);
    if (plain_fusions_ > 0)
      PrintParagraph(absl::StrCat(plain_fusions_, " fusions have no reported result."));
    return complete_;
  }

 private:
  const bool json_;
  bool complete_ = true;
  int plain_fusions_ = 0;
  Table table_{{{"call"}, {"source"}, {"result", Table::kDetail}}};
};

// A results file, or a cache folder.
class Destination {
 public:
  absl::Status Open(const std::string& path) {
    std::error_code error;
    if (path.ends_with('/') || std::filesystem::is_directory(path, error)) {
      folder_ = path;
      std::filesystem::create_directories(folder_, error);
      return error ? Invalid(Printable(path), ": ", error.message()) : absl::OkStatus();
    }
    text_ = XlaReadsAsText(path);
    ASSIGN_OR_RETURN(file_, AtomicFile::Create(path));
    file_->Write(XlaResultsHeader(text_));
    return absl::OkStatus();
  }

  // XLA refuses a file that has a key twice.
  absl::Status Add(v1::XlaKey key, const v1::EncodedXlaResult& result) {
    if (file_ == nullptr) {
      if (key.version() == 0)
        return Invalid("a cache folder needs the key's version; give XLA's log, or --key-version");
      ASSIGN_OR_RETURN(const std::string text, xla::AsText(result));
      ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(folder_ / xla::CacheFileName(key)));
      file->Write(text);
      return file->Commit();
    }
    ASSIGN_OR_RETURN(const std::string entry, XlaResultsEntry(key, result, text_));
    const int version = key.version();
    key.clear_version();
    std::set<int>& versions = written_[xla::CacheFileName(key)];
    // An entry with no version stands for every version.
    if (versions.empty() ||
        (version != 0 && !versions.contains(0) && !versions.contains(version))) {
      versions.insert(version);
      file_->Write(entry);
    }
    return absl::OkStatus();
  }

  absl::Status Commit() { return file_ == nullptr ? absl::OkStatus() : file_->Commit(); }

 private:
  std::filesystem::path folder_;
  std::unique_ptr<AtomicFile> file_;
  bool text_ = false;
  std::map<std::string, std::set<int>> written_;
};

absl::StatusOr<std::string> ConfigOf(const Input& input, const v1::Answer& answer) {
  if (!answer.has_algorithm())
    return absl::NotFoundError(answer.has_error() ? answer.error() : "it is not tuned");
  ASSIGN_OR_RETURN(const v1::XlaResult result, xla::ResultOf(answer));
  xla::Call call;
  if (input.xla_key) {
    ASSIGN_OR_RETURN(call, xla::ParseCall(input.xla_key->hlo()));
  }
  return xla::TunedConfig(call.Attribute("backend_config"), *input.problem, result);
}

}  // namespace

absl::StatusOr<bool> XlaPull(const Options& options) {
  ASSIGN_OR_RETURN(auto request, RequestOf<v1::LookupXlaRequest>(options));
  request.set_heuristic(options.heuristic);
  request.set_queue(options.queue);
  request.set_tune(options.tune);
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  Destination destination;
  RETURN_IF_ERROR(destination.Open(options.out));
  Outcomes outcomes(options.json);
  RETURN_IF_ERROR(ForEachBatch(options, [&](const std::vector<Input>& batch) -> absl::Status {
    request.clear_keys();
    for (const Input& input : batch) {
      if (input.xla_key) *request.add_keys() = *input.xla_key;
    }
    ASSIGN_OR_RETURN(const v1::LookupXlaResponse response,
                     connection->Call<v1::LookupXlaResponse>("LookupXla", request));
    if (response.entries_size() != request.keys_size())
      return absl::InternalError("the daemon left keys out");
    auto entry = response.entries().begin();
    for (const Input& input : batch) {
      if (!input.xla_key) {
        outcomes.Add(input, FailedAnswer(input, NoKey(input)));
        continue;
      }
      const absl::Status written = entry->answer().has_xla_result()
                                       ? destination.Add(entry->key(), entry->answer().xla_result())
                                       : absl::OkStatus();
      outcomes.Add(input, written.ok() ? entry->answer() : FailedAnswer(input, written));
      ++entry;
    }
    return absl::OkStatus();
  }));
  RETURN_IF_ERROR(destination.Commit());
  return outcomes.Finish();
}

absl::StatusOr<bool> XlaPush(const Options& options) {
  v1::PushXlaRequest request;
  ASSIGN_OR_RETURN(const v1::Target target, TargetOf(options));
  *request.mutable_libraries() = target.libraries();
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  Outcomes outcomes(options.json);
  RETURN_IF_ERROR(ForEachBatch(options, [&](const std::vector<Input>& batch) -> absl::Status {
    request.clear_reports();
    for (const Input& input : batch) {
      if (!input.xla_key || !input.xla_result) continue;
      v1::XlaReport& report = *request.add_reports();
      *report.mutable_key() = *input.xla_key;
      *report.mutable_result() = *input.xla_result;
      report.set_reported_by(UserName());
    }
    ASSIGN_OR_RETURN(const v1::PushXlaResponse response,
                     connection->Call<v1::PushXlaResponse>("PushXla", request));
    if (response.answers_size() != request.reports_size())
      return absl::InternalError("the daemon left reports out");
    auto answer = response.answers().begin();
    for (const Input& input : batch) {
      outcomes.Add(input,
                   input.xla_key && input.xla_result
                       ? *answer++
                       : FailedAnswer(input, Invalid("it has no result; give XLA's results file")));
    }
    return absl::OkStatus();
  }));
  return outcomes.Finish();
}

absl::StatusOr<bool> XlaConfig(const Options& options) {
  ASSIGN_OR_RETURN(auto request, RequestOf<v1::LookupRequest>(options));
  request.set_heuristic(options.heuristic);
  request.mutable_constraints()->set_within_xla_list(true);
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  bool complete = true;
  RETURN_IF_ERROR(ReadInputs(options, [&](const Input& input) -> absl::Status {
    absl::StatusOr<std::string> config =
        input.problem.ok() ? absl::UnknownError("") : input.problem.status();
    if (input.problem.ok()) {
      request.clear_problems();
      *request.add_problems() = input.problem->proto();
      ASSIGN_OR_RETURN(const auto response,
                       connection->Call<v1::LookupResponse>("Lookup", request));
      if (response.answers_size() != 1) return absl::InternalError("the daemon gave no answer");
      config = ConfigOf(input, response.answers(0));
      if (config.ok() && options.json)
        PrintJson(R"("backend_config":)" + *config, response.answers(0));
      if (config.ok() && !options.json) Print(Printable(*config) + "\n");
    }
    if (!config.ok()) ReportFailure(options.json, input, config.status());
    complete &= config.ok();
    return absl::OkStatus();
  }));
  return complete;
}

}  // namespace autotune::cli
