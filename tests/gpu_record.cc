// Writes down what a real device does, for the GPU bundle. Each line of its output is JSON.
//
//   gpu_record device-json              cuDNN's description of GPU 0
//   gpu_record cublaslt FILE            the ids and capabilities for each matmul
//   gpu_record check-all cpu|cuda FILE  checks every candidate, the known-bad ones too
#include <iostream>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotune/cublaslt/capabilities.h"
#include "autotune/cudnn/graph.h"
#include "autotune/search/search.h"
#include "autotune/worker/remote_device.h"
#include "client/formats/json_lines.h"
#include "client/formats/reader.h"

namespace autotune {
namespace {

absl::Status PrintDeviceJson() {
  ASSIGN_OR_RETURN(const auto properties, cudnn::DevicePropertiesOf(cudnn::CudaOrdinal{0}));
  if (!properties) return absl::InternalError("cuDNN gave no properties");
  ASSIGN_OR_RETURN(const std::string json,
                   properties->GetText(CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION));
  std::cout << json << "\n";
  return absl::OkStatus();
}

absl::Status PrintCapabilities(const Problem& problem) {
  cublasLtHandle_t created = nullptr;
  RETURN_IF_ERROR(cublaslt::Check(cublasLtCreate(&created), "cublasLtCreate"));
  const cublaslt::Owned<cublasLtHandle_t, cublasLtDestroy> handle(created);
  ASSIGN_OR_RETURN(const auto descriptors, cublaslt::Descriptors::Create(problem.matmul()));
  ASSIGN_OR_RETURN(const std::vector<int> ids,
                   cublaslt::AlgorithmIds(created, descriptors.types()));
  for (const int id : ids) {
    const auto caps = cublaslt::CapabilitiesOf(created, descriptors.types(), id);
    absl::PrintF(R"({"key":"%s","id":%d,)", problem.key(), id);
    if (!caps.ok()) {
      absl::PrintF("\"error\":%s}\n", JsonString(caps.status().ToString()));
      continue;
    }
    absl::PrintF(R"("tiles":[%s],"stages":[%s],"custom_options":%d,"splits_k":%d,"swizzles":%d,)"
                 R"("reduction_mask":%d,"alignment_bytes":%d,"numerical_flags":%d})"
                 "\n",
                 absl::StrJoin(caps->tiles, ","), absl::StrJoin(caps->stages, ","),
                 caps->custom_options, caps->splits_k, caps->swizzles, caps->reduction_mask,
                 caps->alignment_bytes, caps->numerical_flags);
  }
  return absl::OkStatus();
}

absl::Status CheckAll(Profiler& profiler) {
  for (Listing listing; !listing.done && profiler.ElapsedSeconds() < kDefaultBudgetS;) {
    ASSIGN_OR_RETURN(listing, profiler.List(1));
    for (const v1::Candidate& candidate : listing.candidates) {
      if (profiler.ElapsedSeconds() >= kDefaultBudgetS) break;
      ASSIGN_OR_RETURN(const Outcome outcome, profiler.Check(candidate));
      v1::Recording::Entry entry;
      *entry.mutable_candidate() = candidate;
      if (outcome.failure) *entry.mutable_check_failure() = *outcome.failure;
      std::cout << ToJson(entry)
                << std::endl;  // NOLINT(performance-avoid-endl): it may be stopped.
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
  if (words.size() == 1 && words[0] == "device-json") return PrintDeviceJson();
  if (words.size() == 2 && words[0] == "cublaslt")
    return ForEachProblem(words[1], PrintCapabilities);
  if (words.size() != 3 || words[0] != "check-all")
    return Invalid("see tests/gpu_record.cc for the usage");
  ASSIGN_OR_RETURN(
      const auto device,
      RemoteDevice::Open(
          {words[1], {SiblingProgram("autotuned-" + words[1] + "-worker"), "gpu", "0"}}));
  return ForEachProblem(words[2], [&](const Problem& problem) {
    return device->Profile(problem, v1::CACHE_COLD, v1::EFFORT_FULL, kDefaultBudgetS, CheckAll);
  });
}

}  // namespace
}  // namespace autotune

int main(int argc, char** argv) {
  const absl::Status status = autotune::Record({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
