// The commands that measure nothing: devices, problems and candidates.
#include <set>
#include <vector>

#include "absl/strings/str_join.h"
#include "autotune/problem/algorithm.h"
#include "autotuned/connection.h"
#include "client/cli/commands.h"
#include "client/cli/output.h"
#include "client/formats/json_lines.h"

namespace autotune::cli {
namespace {

std::string NotesOn(const v1::Candidate& candidate) {
  std::vector<std::string> notes = {candidate.description()};
  if (candidate.nondeterministic()) notes.emplace_back("nondeterministic");
  if (candidate.reduced_precision()) notes.emplace_back("reduced precision");
  if (candidate.transform()) notes.emplace_back("Winograd or FFT");
  if (candidate.has_known_bad()) notes.push_back("known bad: " + candidate.known_bad());
  return absl::StrJoin(notes, "; ");
}

absl::Status ListOne(Connection& connection, v1::ListCandidatesRequest request, const Input& input,
                     bool json) {
  *request.mutable_problem() = input.problem->proto();
  Table table(
      {{"rank", Table::kNumber}, {"workspace", Table::kNumber}, {"algorithm", Table::kDetail}});
  v1::ListCandidatesResponse origin;
  int found = 0;
  RETURN_IF_ERROR(connection.Stream<v1::ListCandidatesResponse>(
      "ListCandidates", request, [&](const v1::ListCandidatesResponse& response) {
        origin = response;
        const std::string heading =
            absl::StrCat(IdentityJson(input), R"(,"device":)", JsonString(response.device()),
                         R"(,"library":)", ToJson(response.library()));
        found += response.candidates_size();
        for (const v1::Candidate& candidate : response.candidates()) {
          if (json) {
            PrintJson(heading, candidate);
          } else {
            table.Add({candidate.has_heuristic_rank() ? absl::StrCat(candidate.heuristic_rank())
                                                      : "sweep",
                       FormatBytes(WorkspaceBytes(candidate)), NotesOn(candidate)});
          }
        }
      }));
  if (found == 0) return CannotRun("its library offers no algorithm");
  if (origin.cut_short()) Complain(Label(input) + ": the budget cut the listing short");
  if (json) return absl::OkStatus();
  PrintParagraph(absl::StrCat(Label(input), ": ", Counted(found, "candidate"), " for ",
                              origin.device(), ", with ", LibraryText(origin.library())));
  Print(table);
  Print("\n");
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<bool> Devices(const Options& options) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, Connect(options));
  ASSIGN_OR_RETURN(
      const v1::ListDevicesResponse response,
      connection->Call<v1::ListDevicesResponse>("ListDevices", v1::ListDevicesRequest()));
  Table table({{"model"}, {"role"}, {"devices", Table::kDetail}, {"libraries", Table::kDetail}});
  for (const v1::DeviceStatus& device : response.devices()) {
    if (options.json) PrintJson(device);
    constexpr std::array kRoles = {"answers", "deviceless", "cluster", "tunes"};
    table.Add({device.model(), kRoles.at(device.role()), absl::StrJoin(device.instances(), ", "),
               absl::StrJoin(device.device().libraries(), ", ",
                             [](std::string* out, const v1::Library& library) {
                               *out += LibraryText(library);
                             })},
              absl::StrJoin(device.faults(), "; "));
  }
  if (table.empty()) Complain("The daemon has no device and no stored answers.");
  if (!options.json) Print(table);
  return true;
}

absl::StatusOr<bool> Problems(const Options& options) {
  bool complete = true;
  // A log repeats its calls.
  std::set<std::pair<std::string, std::string>> shown;
  const auto print = [&](const Input& input) {
    if (input.kind == Input::kRemark) {
      v1::Model model;
      model.set_name(input.model.value_or(""));
      model.add_not_covered(input.name);
      if (options.json) Print(ToJson(model, JsonDefaults::kOmit) + "\n");
    } else if (!input.problem.ok()) {
      complete = false;
      ReportFailure(options.json, input, input.problem.status());
    } else if (options.json) {
      PrintJson(input.Tagged());
    } else if (!input.is_call || shown.emplace(input.name, input.problem->key()).second) {
      Print(absl::StrCat(Printable(input.name), input.name.empty() ? "" : ": ",
                         input.problem->key(),
                         input.count ? absl::StrCat(" (x", *input.count, ")") : "", "\n"));
    }
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadInputs(options, print, Fusions::kSkip, print));
  return complete;
}

absl::StatusOr<bool> Candidates(const Options& options) {
  ASSIGN_OR_RETURN(const auto request, RequestOf<v1::ListCandidatesRequest>(options));
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, Connect(options));
  bool complete = true;
  RETURN_IF_ERROR(ReadInputs(options, [&](const Input& input) {
    absl::Status status = input.problem.ok() ? ListOne(*connection, request, input, options.json)
                                             : input.problem.status();
    if (input.problem.ok() && ConcernsEveryProblem(status)) return status;
    if (!status.ok()) ReportFailure(options.json, input, status);
    complete &= status.ok();
    return absl::OkStatus();
  }));
  return complete;
}

}  // namespace autotune::cli
