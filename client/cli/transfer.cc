// The commands that move or check a whole store: export, import, share, backup and check.

#include <map>

#include "absl/strings/ascii.h"
#include "autotune/base/atomic_file.h"
#include "autotune/base/json_writer.h"
#include "autotune/frameworks/torch/tunableop.h"
#include "autotune/problem/libraries.h"
#include "client/cli/commands.h"
#include "client/cli/filter.h"
#include "client/cli/output.h"
#include "client/cli/private_daemon.h"
#include "client/cli/progress_bar.h"
#include "client/formats/records.h"

namespace autotune::cli {
namespace {

class Importer {
 public:
  using Outcome = v1::ImportResponse::Outcome;

  Importer(const Options& options, Connection& connection)
      : json_(options.json), connection_(connection) {
    request_.set_replace(options.replace);
    request_.set_keep_faster(options.keep_faster);
  }

  absl::Status Add(const std::string& where, absl::StatusOr<std::string> record) {
    // A line's outcome comes after those of the lines before it.
    const size_t bytes = record.ok() ? record->size() : 0;
    if (!record.ok() || places_.size() == 10'000 || bytes_ + bytes > (8 << 20))
      RETURN_IF_ERROR(Flush());
    if (!record.ok()) {
      Outcome outcome;
      outcome.set_kind(Outcome::INVALID);
      outcome.set_reason(std::string(record.status().message()));
      Count(where, outcome);
      return absl::OkStatus();
    }
    bytes_ += bytes;
    places_.push_back(where);
    request_.add_records(*std::move(record));
    return absl::OkStatus();
  }

  absl::Status Flush() {
    if (places_.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const auto response,
                     connection_.Call<v1::ImportResponse>("Admin/Import", request_));
    for (int i = 0; i < response.outcomes_size(); ++i) Count(places_.at(i), response.outcomes(i));
    sent_ += std::ssize(places_);
    bar_.ShowCount(sent_, "record");
    places_.clear();
    request_.clear_records();
    bytes_ = 0;
    std::fflush(stdout);
    return absl::OkStatus();
  }

  bool Finish() {
    bar_.Clear();
    if (!json_) {
      PrintParagraph(absl::StrCat(
          counts_[Outcome::ADDED], " added, ", counts_[Outcome::UNCHANGED], " unchanged, ",
          request_.keep_faster() ? absl::StrCat(counts_[Outcome::NOT_FASTER], " no faster, ") : "",
          counts_[Outcome::CONFLICT], " in conflict, ", counts_[Outcome::INVALID], " invalid."));
    }
    return counts_[Outcome::CONFLICT] + counts_[Outcome::INVALID] == 0;
  }

 private:
  void Count(const std::string& where, const Outcome& outcome) {
    ++counts_[outcome.kind()];
    bar_.Clear();
    if (!outcome.reason().empty()) Complain(where + ": " + outcome.reason());
    if (json_) PrintJson(R"("where":)" + JsonString(where), outcome);
  }

  const bool json_;
  Connection& connection_;
  v1::EncodedRecords request_;
  std::vector<std::string> places_;
  size_t bytes_ = 0;
  int64_t sent_ = 0;
  ProgressBar bar_;
  std::map<Outcome::Kind, int64_t> counts_;
};

absl::StatusOr<bool> ExportForTorch(const Options& options) {
  if (options.torch.empty()) return Invalid("--format tunableop needs --torch, such as 2.16.0");
  ASSIGN_OR_RETURN(const torch::Version version, torch::Version::Parse(options.torch));
  ASSIGN_OR_RETURN(v1::Filter filter, FilterOf(options));
  v1::ListOffersRequest request;
  ASSIGN_OR_RETURN(*request.mutable_target(), TargetOf(options));
  ASSIGN_OR_RETURN(*request.mutable_constraints(), ConstraintsOf(options));
  v1::Library& library = *request.mutable_target()->add_libraries() = filter.library();
  if (library.name().empty()) library.set_name(kCublasLt);
  filter.clear_device();
  filter.clear_library();
  if (library.name() != kCublasLt || filter.ByteSizeLong() > 0)
    return Invalid(
        "of the filters, --format tunableop takes --device and --library cublaslt=VERSION");
  request.mutable_torch()->set_version(options.torch);
  request.mutable_torch()->set_alignment_bytes(options.alignment);
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  ASSIGN_OR_RETURN(const auto list, connection->Call<v1::OfferList>("ListOffers", request));
  if (!list.has_device()) return absl::NotFoundError(list.cannot_tune());
  RETURN_IF_ERROR(WriteOut(options.out, torch::ResultsFile(list, version)));

  std::vector<v1::Problem> entries;
  for (const v1::Offer& offer : list.offers()) {
    if (offer.has_algorithm()) entries.push_back(offer.problem());
  }
  // A lookup counts as a use, which keeps the answer from `prune --unused-for`.
  v1::LookupRequest uses;
  *uses.mutable_target() = request.target();
  for (const v1::Problem& entry : entries) {
    *uses.add_problems() = entry;
    if (uses.problems_size() < 1000 && &entry != &entries.back()) continue;
    RETURN_IF_ERROR(connection->Call<v1::LookupResponse>("Lookup", uses).status());
    uses.clear_problems();
  }

  std::map<std::string, int> left_out;
  for (const v1::Offer& offer : list.offers()) ++left_out[offer.left_out()];
  Complain(absl::StrCat("Entries for PyTorch ", options.torch, " with ",
                        LibraryText(list.device().libraries(0)), ": ", left_out[""]));
  left_out.erase("");
  for (const auto& [why, count] : left_out) Complain(absl::StrCat("Left out ", count, ": ", why));
  if (list.truncated()) Complain("Only the most used results were looked at.");
  return true;
}

}  // namespace

absl::StatusOr<bool> Export(const Options& options) {
  if (options.format == "tunableop") return ExportForTorch(options);
  if (!options.torch.empty() || options.alignment != 0 || !options.max_workspace.empty() ||
      !options.allow.empty() || options.cache != "cold") {
    return Invalid(
        "--torch, --alignment, --max-workspace, --allow and --cache go with --format tunableop");
  }
  v1::ExportRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(options));
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  std::unique_ptr<AtomicFile> file;
  if (!options.out.empty() && options.out != "-") {
    ASSIGN_OR_RETURN(file, AtomicFile::Create(options.out));
  }
  ProgressBar bar;
  int64_t written = 0;
  std::string lines;
  RETURN_IF_ERROR(connection->Stream<v1::EncodedRecords>(
      "Admin/Export", request, [&](const v1::EncodedRecords& chunk) {
        if (file != nullptr) bar.ShowCount(written += chunk.records_size(), "record");
        lines.clear();
        for (const std::string& record : chunk.records()) {
          WriteJson(record, *v1::Record::descriptor(), JsonDefaults::kOmit, lines);
          lines += '\n';
        }
        file != nullptr ? file->Write(lines) : Print(lines);
      }));
  if (file != nullptr) RETURN_IF_ERROR(file->Commit());
  return true;
}

absl::StatusOr<bool> Import(const Options& options) {
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  Importer importer(options, *connection);
  for (const std::string& path : options.files) {
    const absl::Status read = ReadRecords(path, std::bind_front(&Importer::Add, &importer));
    RETURN_IF_ERROR(read.ok() ? importer.Flush() : read);
  }
  return importer.Finish();
}

absl::StatusOr<bool> Share(const Options& options) {
  if (!options.names_server)
    return Invalid("share needs --server, to name the daemon that gets your store");
  v1::ExportRequest request;
  ASSIGN_OR_RETURN(*request.mutable_filter(), FilterOf(options));
  ASSIGN_OR_RETURN(const PrivateDaemon own, PrivateDaemon::Locate());
  if (!own.HasStore())
    return absl::NotFoundError("you have no private store in " + Printable(own.folder()));
  ASSIGN_OR_RETURN(const std::string address, own.Reach());
  ASSIGN_OR_RETURN(const auto source, Connection::Create({.addresses = address}));
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  Importer importer(options, *connection);
  absl::Status sent;
  int64_t number = 0;
  RETURN_IF_ERROR(source->Stream<v1::EncodedRecords>(
      "Admin/Export", request, [&](const v1::EncodedRecords& chunk) {
        for (const std::string& record : chunk.records()) {
          if (sent.ok()) sent = importer.Add(absl::StrCat("record ", ++number), record);
        }
      }));
  RETURN_IF_ERROR(sent.ok() ? importer.Flush() : sent);
  return importer.Finish();
}

absl::StatusOr<bool> Backup(const Options& options) {
  ASSIGN_OR_RETURN(const auto connection, Connect(options));
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(options.out));
  size_t bytes = 0;
  RETURN_IF_ERROR(connection->Stream<v1::BackupResponse>("Admin/Backup", v1::BackupRequest(),
                                                         [&](const v1::BackupResponse& chunk) {
                                                           file->Write(chunk.data());
                                                           bytes += chunk.data().size();
                                                         }));
  RETURN_IF_ERROR(file->Commit());
  options.json ? Print(absl::StrCat(R"({"bytes":")", bytes, "\"}\n"))
               : PrintParagraph(absl::StrCat("Wrote ", FormatBytes(bytes), "."));
  return true;
}

absl::StatusOr<bool> Check(const Options& options) {
  ASSIGN_OR_RETURN(const auto response,
                   CallAdmin<v1::CheckResponse>(options, "Check", v1::CheckRequest()));
  for (const std::string& fault : response.faults()) Complain(fault);
  options.json ? PrintJson(response)
               : PrintParagraph(absl::StrCat("Checked ", Counted(response.records(), "record"),
                                             ": the store is ",
                                             response.faults().empty() ? "sound." : "DAMAGED."));
  return response.faults().empty();
}

}  // namespace autotune::cli
