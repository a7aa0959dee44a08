// Holds the sweep and the hints to published winners, for bench/winners.py. It runs on the
// rehearsal card. Each line of its input is a problem, a semicolon, and the winning algorithm:
//
//   m=64 n=3840 k=2560 trans_b=1 dtype=bf16;66:1=20,2=1,3=0,4=0,5=3,6=35,7=0,8=5
//
//   winners_bench listing COMPUTE_CAPABILITY   prints each winner's place in the listing
//   winners_bench hints STORE                  stores every 15th winner as a tuning, and prints the
//                                              place of each other one among its problem's hints
//
// Places count from 1, and 0 means that the winner is not there.
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/cublaslt/planner.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "autotune/records/records.h"
#include "bench/made_up.h"
#include "client/formats/fields.h"
#include "server/jobs/stored_hints.h"

namespace autotune::bench {
namespace {

constexpr size_t kTunedOneIn = 15;

struct Winner {
  Problem problem;
  v1::AlgorithmProto algorithm;
};

absl::StatusOr<Winner> ParseWinner(absl::string_view line) {
  const std::vector<absl::string_view> parts = absl::StrSplit(line, absl::ByAnyChar(";:"));
  int64_t id = 0;
  if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &id)) return Invalid("no winner: ", line);
  Fields fields;
  for (const absl::string_view field : absl::StrSplit(parts[0], ' '))
    fields.insert(std::pair<std::string, std::string>(absl::StrSplit(field, '=')));
  ASSIGN_OR_RETURN(Problem problem, ProblemFromFields(ProblemKind::kMatmul, fields, {}));
  Knobs knobs;
  for (const absl::string_view setting : absl::StrSplit(parts[2], ',')) {
    const std::pair<absl::string_view, absl::string_view> sides = absl::StrSplit(setting, '=');
    int64_t knob = 0;
    if (!absl::SimpleAtoi(sides.first, &knob) || !absl::SimpleAtoi(sides.second, &knobs[knob]))
      return Invalid("no knob: ", setting);
  }
  return Winner{std::move(problem), MakeAlgorithm(id, knobs, 0)};
}

absl::Status PrintPlacesInListing(const std::vector<Winner>& winners, int compute_capability) {
  ASSIGN_OR_RETURN(const cublaslt::Handle handle, cublaslt::CreateHandle());
  for (const auto& [problem, algorithm] : winners) {
    ASSIGN_OR_RETURN(
        const auto planner,
        cublaslt::OpenPlanner(problem.matmul(), {handle.get(), nullptr, compute_capability}));
    const size_t wanted = AlgorithmHash(algorithm);
    const std::stop_source found;
    size_t place = 0;
    const auto count = [&](const std::vector<v1::Candidate>& candidates) {
      for (const v1::Candidate& candidate : candidates) {
        if (found.stop_requested()) return;
        ++place;
        if (AlgorithmHash(candidate.algorithm()) == wanted) found.request_stop();
      }
    };
    RETURN_IF_ERROR(planner->List({.stop = found.get_token()}, count).status());
    std::cout << (found.stop_requested() ? place : 0) << '\n';
  }
  return absl::OkStatus();
}

v1::Record TuningOf(const Winner& winner) {
  v1::Record record = MadeUpResult(1, 100, 1);
  *record.mutable_result()->mutable_problem() = winner.problem.proto();
  *record.mutable_result()->mutable_kept(0)->mutable_candidate()->mutable_algorithm() =
      winner.algorithm;
  return record;
}

absl::Status PrintPlacesInHints(const std::vector<Winner>& winners, const std::string& path) {
  const auto is_tuned = [](size_t line) { return line % kTunedOneIn == kTunedOneIn / 2; };
  ASSIGN_OR_RETURN(const auto store, Store::Open(path));
  std::vector<v1::Record> tunings;
  for (size_t line = 0; line < winners.size(); ++line) {
    if (is_tuned(line)) tunings.push_back(TuningOf(winners[line]));
  }
  RETURN_IF_ERROR(store->Add(tunings));
  for (size_t line = 0; line < winners.size(); ++line) {
    if (is_tuned(line)) continue;
    const auto& [problem, algorithm] = winners[line];
    ASSIGN_OR_RETURN(
        const v1::SearchOptions search,
        WithStoredHints(*store, problem, ResultKey::Of(TuningOf(winners[line]).result()), {}, {}));
    const auto hint = std::ranges::find(search.hints(), AlgorithmHash(algorithm), AlgorithmHash);
    std::cout << (hint == search.hints().end() ? 0 : hint - search.hints().begin() + 1) << '\n';
  }
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& words) {
  int compute_capability = 0;
  if (words.size() != 2 ||
      (words[0] != "hints" &&
       (words[0] != "listing" || !absl::SimpleAtoi(words[1], &compute_capability)))) {
    return Invalid("see bench/winners_bench.cc for the usage");
  }
  std::vector<Winner> winners;
  for (std::string line; std::getline(std::cin, line);) {
    ASSIGN_OR_RETURN(Winner winner, ParseWinner(line));
    winners.push_back(std::move(winner));
  }
  return words[0] == "hints" ? PrintPlacesInHints(winners, words[1])
                             : PrintPlacesInListing(winners, compute_capability);
}

}  // namespace
}  // namespace autotune::bench

int main(int argc, char** argv) {
  const absl::Status status = autotune::bench::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
