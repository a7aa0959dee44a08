// The xla commands: pull, push and config.
#include <re2/re2.h>

#include <filesystem>
#include <set>
#include <tuple>
#include <vector>

#include "autotune/base/atomic_file.h"
#include "autotune/frameworks/xla/call.h"
#include "autotune/frameworks/xla/config.h"
#include "autotune/frameworks/xla/result.h"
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
      const bool reported = answer.source() == v1::SOURCE_REPORTED;
      table_.Add({label,
                  absl::StrCat(SourceWord(answer.source()), reported ? " " + answer.id() : ""),
                  answer.description()});
    }
  }

  bool Finish() const {
    Print(table_);
    if (plain_fusions_ > 0)
      PrintParagraph(
          absl::StrCat("There is no reported result for ", Counted(plain_fusions_, "fusion"), "."));
    return complete_;
  }

 private:
  const bool json_;
  bool complete_ = true;
  int plain_fusions_ = 0;
  Table table_{{{"call"}, {"source"}, {"result", Table::kBrief}}};
};

// Writes a results file or a cache folder.
class Destination {
 public:
  // `entries` is as in v1::XlaFormat.
  absl::Status Open(const std::string& path, bool entries) {
    entries_ = entries;
    std::error_code error;
    if (path.ends_with('/') || std::filesystem::is_directory(path, error)) {
      folder_ = path;
      std::filesystem::create_directories(folder_, error);
      return error ? Invalid(Printable(path), ": ", error.message()) : absl::OkStatus();
    }
    text_ = XlaReadsAsText(path);
    if (entries && text_)
      return Invalid(Printable(path), ": XLA would read it as text; end its name in .pb, or in /");
    ASSIGN_OR_RETURN(file_, AtomicFile::Create(path));
    if (!entries) file_->Write(XlaResultsHeader(text_));
    return absl::OkStatus();
  }

  absl::Status Add(const v1::LookupXlaResponse::Entry& entry) {
    return entries_ ? AddEntry(entry) : AddResult(entry.key(), entry.answer().xla_result());
  }

  absl::Status Commit() { return file_ == nullptr ? absl::OkStatus() : file_->Commit(); }

 private:
  // The first entry for a key wins, which is the daemon's own if it has one.
  absl::Status AddEntry(const v1::LookupXlaResponse::Entry& entry) {
    static const RE2 kPath(R"(([0-9a-f]{16})/[0-9a-f]{32}\.pb)");
    std::string device;
    if (!RE2::FullMatch(entry.cache_file(), kPath, &device)) return Invalid("its key is malformed");
    if (!written_.try_emplace(entry.cache_file()).second) return absl::OkStatus();
    if (file_ != nullptr) {
      v1::XlaCache part;
      part.set_device_scope(device);
      part.add_entries(entry.cache_entry());
      file_->Write(part.SerializeAsString());
      return absl::OkStatus();
    }
    std::error_code ignored;
    std::filesystem::create_directory(folder_ / device, ignored);
    return WriteOut(folder_ / entry.cache_file(), entry.cache_entry());
  }

  // XLA refuses a file that has a key twice.
  absl::Status AddResult(v1::XlaKey key, const v1::EncodedXlaResult& result) {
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

  bool entries_ = false;
  std::filesystem::path folder_;
  std::unique_ptr<AtomicFile> file_;
  bool text_ = false;
  std::map<std::string, std::set<int>> written_;
};

absl::StatusOr<v1::XlaFormat> FormatOf(const Options& options) {
  v1::XlaFormat format;
  // JAX 0.12 reads what is written for 0.11 too.
  std::pair<int, int> version = {0, 11};
  if (!options.jax.empty() &&
      !RE2::FullMatch(options.jax, R"((\d+)\.(\d+)(?:\..*)?)", &version.first, &version.second))
    return Invalid("--jax ", Quoted(options.jax), " is not like 0.12.1");
  if (!RE2::FullMatch(options.cuda, R"((\d+\.\d+(\.\d+)?)?)"))
    return Invalid("--cuda ", Quoted(options.cuda), " is not like 13.0.0");
  format.set_entries(version >= std::pair(0, 11));
  format.set_any_matmul_algorithm(version >= std::pair(0, 12));
  format.set_cuda_version(options.cuda + (std::ranges::count(options.cuda, '.') == 1 ? ".0" : ""));
  return format;
}

// HLO text does not have the keys of its fusions, so all that were reported for the GPU go along.
absl::Status PullReportedFusions(Connection& connection, v1::LookupXlaRequest request,
                                 const v1::XlaKey& like, Destination& destination) {
  request.clear_keys();
  request.set_reported_fusions(true);
  *request.mutable_module_key() = like;
  ASSIGN_OR_RETURN(const auto response,
                   connection.Call<v1::LookupXlaResponse>("LookupXla", request));
  for (const v1::LookupXlaResponse::Entry& entry : response.entries()) {
    if (entry.answer().has_xla_result()) RETURN_IF_ERROR(destination.Add(entry));
    if (!entry.has_key()) Complain(entry.answer().error());
  }
  return absl::OkStatus();
}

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
  for (const std::string& path : options.files) {
    if (std::error_code ignored;
        std::filesystem::equivalent(path == "-" ? "/dev/stdin" : path, options.out, ignored) &&
        std::filesystem::is_regular_file(options.out, ignored))
      return Invalid(Printable(options.out),
                     " is also the input, and would lose every result that the daemon lacks; name "
                     "another file");
  }
  ASSIGN_OR_RETURN(auto request, RequestOf<v1::LookupXlaRequest>(options));
  request.set_heuristic(options.heuristic);
  request.set_queue(options.queue);
  request.set_tune(options.tune);
  ASSIGN_OR_RETURN(*request.mutable_format(), FormatOf(options));
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  Destination destination;
  RETURN_IF_ERROR(destination.Open(options.out, request.format().entries()));
  // This key holds the device and the version of the input's keys.
  v1::XlaKey like;
  like.set_version(options.key_version);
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
      if (!entry->key().device().empty()) like = entry->key();
      const absl::Status written =
          entry->answer().has_xla_result() ? destination.Add(*entry) : absl::OkStatus();
      outcomes.Add(input, written.ok() ? entry->answer() : FailedAnswer(input, written));
      ++entry;
    }
    return absl::OkStatus();
  }));
  if (request.format().entries())
    RETURN_IF_ERROR(PullReportedFusions(*connection, request, like, destination));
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
