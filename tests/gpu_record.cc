// Writes down what a real device does, for the GPU bundle. Each line of its output is JSON.
//
//   gpu_record cublaslt-space FILE              each id's capabilities, and its kernels by brute
//                                               force, as the rehearsal card takes them
//   gpu_record check-all cpu|cuda SECONDS FILE  checks every candidate, the known-bad ones too
#include <iostream>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/capabilities.h"
#include "autotune/supervisor/remote_device.h"
#include "client/formats/json_lines.h"
#include "client/formats/reader.h"
#include "tests/support/brute_force.h"

namespace autotune {
namespace {

// The program may be stopped at any time.
void PrintLine(const std::string& line) { std::cout << line << "\n" << std::flush; }

absl::Status CountKernels(const Problem& problem) {
  ASSIGN_OR_RETURN(const cublaslt::Handle handle, cublaslt::CreateHandle());
  ASSIGN_OR_RETURN(auto descriptors, cublaslt::Descriptors::Create(problem.matmul()));
  RETURN_IF_ERROR(descriptors.BindPlaceholders());
  ASSIGN_OR_RETURN(const std::string ids,
                   cublaslt::CapabilitiesJson(handle.get(), descriptors.types()));
  for (nlohmann::json& id : nlohmann::json::parse(ids)) {
    id["key"] = problem.key();
    id["inputs"] = {descriptors.types().a};
    const absl::StatusOr<LtCount> count = BruteForceCublasLt(handle.get(), descriptors, id["id"]);
    id.update(!count.ok() ? nlohmann::json{{"error", count.status().ToString()}}
                          : nlohmann::json{{"kernels", count->kernels},
                                           {"under_one_wave", count->under_one_wave},
                                           {"checks", count->checks},
                                           {"whole", count->whole},
                                           {"clusters", count->clusters},
                                           {"valid_options", count->options},
                                           {"negative_splits", count->negative_splits},
                                           {"schedulings", count->schedulings}});
    PrintLine(id.dump());
  }
  return absl::OkStatus();
}

absl::Status CheckAll(double seconds, Profiler& profiler) {
  for (Listing listing; !listing.done && profiler.ElapsedSeconds() < seconds;) {
    ASSIGN_OR_RETURN(listing, profiler.List(1));
    for (const v1::Candidate& candidate : listing.candidates) {
      if (profiler.ElapsedSeconds() >= seconds) break;
      ASSIGN_OR_RETURN(const Outcome outcome, profiler.Check(candidate));
      v1::Recording::Entry entry;
      *entry.mutable_candidate() = candidate;
      if (outcome.failure) *entry.mutable_check_failure() = *outcome.failure;
      PrintLine(ToJson(entry));
    }
  }
  return absl::OkStatus();
}

absl::Status ForEachProblem(const std::string& path,
                            const std::function<absl::Status(const Problem&)>& body) {
  return ReadProblemFiles({path}, {}, [&](const Input& input) {
    return input.problem.ok() ? body(*input.problem) : input.problem.status();
  });
}

absl::Status Record(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "cublaslt-space")
    return ForEachProblem(words[1], CountKernels);
  double seconds = 0;
  if (words.size() != 4 || words[0] != "check-all" || !absl::SimpleAtod(words[2], &seconds))
    return Invalid("see tests/gpu_record.cc for the usage");
  ASSIGN_OR_RETURN(
      const auto device,
      RemoteDevice::Open(
          {words[1], {SiblingProgram("autotuned-" + words[1] + "-worker"), "gpu", "0"}}));
  return ForEachProblem(words[3], [&](const Problem& problem) {
    return device->Profile({problem, v1::EFFORT_FULL, seconds}, std::bind_front(CheckAll, seconds));
  });
}

}  // namespace
}  // namespace autotune

// NOLINTNEXTLINE(bugprone-exception-escape): the JSON is the program's own.
int main(int argc, char** argv) {
  const absl::Status status = autotune::Record({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
