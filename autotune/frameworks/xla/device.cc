#include "autotune/frameworks/xla/device.h"

#include <re2/re2.h>

#include <cmath>
#include <optional>

#include "absl/strings/str_join.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"

namespace autotune::xla {
namespace {

struct Figures {
  int major, minor, cores;
  double bandwidth_gb_s, l2_mib;
};

Figures FiguresOf(const v1::Device& device) {
  return {device.compute_capability() / 10, device.compute_capability() % 10, device.core_count(),
          std::round(2e3 * static_cast<double>(device.memory_clock_khz()) *
                     device.memory_bus_bits() / 8 / 1e9),
          static_cast<double>(device.l2_bytes()) / (1 << 20)};
}

std::vector<std::string> Differences(const Figures& theirs, const Figures& ours) {
  std::vector<std::string> differences;
  const auto compare = [&](const char* what, double xla, double model, double tolerance) {
    if (std::fabs(xla - model) > tolerance * model)
      differences.push_back(absl::StrCat(what, " ", xla, ", not ", model));
  };
  compare("compute capability", theirs.major + theirs.minor / 10.0, ours.major + ours.minor / 10.0,
          0);
  compare("cores", theirs.cores, ours.cores, 0);
  compare("L2 MB", theirs.l2_mib, ours.l2_mib, 1e-5);
  compare("bandwidth GB/s", theirs.bandwidth_gb_s, ours.bandwidth_gb_s, 0.05);
  return differences;
}

}  // namespace

std::string DeviceString(const v1::Device& device, const std::string& cudnn_version) {
  const Figures figures = FiguresOf(device);
  return absl::StrCat("CUDA: ", figures.major, ".", figures.minor, ", Cores: ", figures.cores,
                      ", GPU clock: ", static_cast<double>(device.core_clock_khz()) / 1e6,
                      " GHz, Memory bandwidth: ", figures.bandwidth_gb_s,
                      " GB/s, L2 cache: ", figures.l2_mib, " MB, DNN version: ", cudnn_version);
}

std::string CudnnVersionIn(const std::string& device_string) {
  static const RE2 kVersion(R"(DNN version: (\d{1,9}\.\d{1,9}\.\d{1,9}))");
  std::string version;
  return RE2::PartialMatch(device_string, kVersion, &version) && version != "0.0.0" ? version : "";
}

absl::StatusOr<v1::DeviceStatus> MatchDevice(const std::string& device_string,
                                             const std::vector<v1::DeviceStatus>& models) {
  static const RE2 kDevice(
      R"(^CUDA: (\d+)\.(\d+)[a-z]?, Cores: (\d+), GPU clock: \S+ GHz, Memory bandwidth: (\d+) GB/s, L2 cache: ([\d.]+) MB)");
  Figures theirs{};
  if (!RE2::PartialMatch(device_string, kDevice, &theirs.major, &theirs.minor, &theirs.cores,
                         &theirs.bandwidth_gb_s, &theirs.l2_mib)) {
    return Invalid("XLA's device ", Quoted(device_string),
                   " is not like \"CUDA: 9.0, Cores: 132, ...\"");
  }
  const v1::DeviceStatus* nearest = nullptr;
  std::vector<std::string> fewest;
  for (const v1::DeviceStatus& model : models) {
    if (!IsGpu(model.device())) continue;
    std::vector<std::string> differences = Differences(theirs, FiguresOf(model.device()));
    if (nearest != nullptr && fewest.empty() && differences.empty()) {
      return Invalid("XLA's device fits several; name one: ", nearest->model(), "; ",
                     model.model());
    }
    if (nearest == nullptr || differences.size() < fewest.size()) {
      nearest = &model;
      fewest = std::move(differences);
    }
  }
  if (nearest == nullptr) return absl::NotFoundError("the daemon knows no such GPU");
  if (fewest.empty()) return *nearest;
  return absl::NotFoundError(absl::StrCat("XLA's device is no ", nearest->model(), ": it has ",
                                          absl::StrJoin(fewest, "; ")));
}

}  // namespace autotune::xla
