#include "server/devices.h"

#include <spdlog/spdlog.h>

#include <filesystem>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"

namespace autotune {
namespace {

absl::Status Add(RemoteDevice::Options options, Devices& devices) {
  const std::string name = options.name;
  auto device = RemoteDevice::Open(std::move(options));
  if (!device.ok()) return At(name, device.status());
  spdlog::info("{} is {}", name, ModelOf((*device)->description()));
  devices.push_back(*std::move(device));
  return absl::OkStatus();
}

absl::StatusOr<std::string> CudaWorker() {
  std::string path = SiblingProgram("autotuned-cuda-worker");
  if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  return absl::FailedPreconditionError(
      "this build has no CUDA worker: CUDA or cuDNN was not found");
}

absl::Status AddGpu(int ordinal, const DeviceFlags& flags, Devices& devices) {
  ASSIGN_OR_RETURN(const std::string worker, CudaWorker());
  return Add({absl::StrCat("cuda:", ordinal),
              {worker, "gpu", absl::StrCat(ordinal)},
              true,
              flags.hang_timeout},
             devices);
}

// One broken GPU leaves the others usable.
absl::Status AddEveryGpu(const DeviceFlags& flags, Devices& devices) {
  ASSIGN_OR_RETURN(const std::string worker, CudaWorker());
  ASSIGN_OR_RETURN(const int count, CountDevices({worker}));
  absl::Status last = absl::FailedPreconditionError("there is no GPU");
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    last = AddGpu(ordinal, flags, devices);
    if (!last.ok()) spdlog::warn("{}", std::string(last.message()));
  }
  return devices.empty() ? last : absl::OkStatus();
}

absl::Status AddMeasuringDevices(const DeviceFlags& flags, Devices& devices) {
  if (flags.device == "none") return absl::OkStatus();
  if (flags.device == "cuda") return AddEveryGpu(flags, devices);
  absl::string_view number = flags.device;
  if (int ordinal = 0;
      absl::ConsumePrefix(&number, "cuda:") && absl::SimpleAtoi(number, &ordinal) && ordinal >= 0) {
    return AddGpu(ordinal, flags, devices);
  }
  if (flags.device == "auto") {
    const absl::Status status = AddEveryGpu(flags, devices);
    if (status.ok()) return absl::OkStatus();
    spdlog::info("using the CPU, since no GPU works: {}", std::string(status.message()));
  } else if (flags.device != "cpu") {
    return Invalid("--device ", Quoted(flags.device), " is not auto, cuda, cuda:N, cpu or none");
  }
  return Add({"cpu", {SiblingProgram("autotuned-cpu-worker")}, true, flags.hang_timeout}, devices);
}

}  // namespace

absl::StatusOr<Devices> OpenDevices(const DeviceFlags& flags) {
  Devices devices;
  RETURN_IF_ERROR(AddMeasuringDevices(flags, devices));
  for (const std::string& target : flags.targets) {
    ASSIGN_OR_RETURN(const std::string worker, CudaWorker());
    RETURN_IF_ERROR(
        Add({"target:" + Printable(target), {worker, "target", target}, false}, devices));
  }
  return devices;
}

}  // namespace autotune
