#include "server/devices/devices.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/device.h"
#include "autotune/supervisor/cuda_files.h"
#include "server/devices/nvidia_hardware.h"

namespace autotune {
namespace {

absl::Status Add(RemoteDevice::Options options, Devices& devices) {
  const std::string name = options.name;
  auto device = RemoteDevice::Open(std::move(options));
  if (!device.ok()) return At(name, device.status());
  spdlog::info("{} is {}", name, WithPlainModels(ModelOf((*device)->description())));
  const std::string described = (*device)->description().SerializeAsString();
  if (std::ranges::any_of(devices, [&](const auto& other) {
        return other->name() == name && other->description().SerializeAsString() == described;
      })) {
    spdlog::warn("{} has those library versions already", name);
    return absl::OkStatus();
  }
  devices.push_back(*std::move(device));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> LibraryPaths(const DeviceFlags& flags) {
  std::vector<std::string> paths(std::max<size_t>(flags.library_folders.size(), 1));
  for (size_t i = 0; i < flags.library_folders.size(); ++i) {
    ASSIGN_OR_RETURN(paths[i], LibraryPathOf(flags.library_folders[i]));
  }
  return paths;
}

// Holds the flags, and the paths that a search of their library folders found.
struct Settings : DeviceFlags {
  std::vector<std::string> library_paths;
};

// Adds the device once for each set of libraries.
absl::Status AddCuda(const std::string& name, const char* mode, const std::string& argument,
                     const Settings& flags, Devices& devices) {
  ASSIGN_OR_RETURN(const std::string worker, CudaWorker());
  for (const std::string& path : flags.library_paths) {
    RETURN_IF_ERROR(Add({name,
                         {worker, mode, argument},
                         absl::string_view(mode) == "gpu",
                         flags.hang_timeout,
                         path,
                         flags.ignore_load},
                        devices));
  }
  return absl::OkStatus();
}

absl::Status AddGpu(int ordinal, const Settings& flags, Devices& devices) {
  return AddCuda(absl::StrCat("cuda:", ordinal), "gpu", absl::StrCat(ordinal), flags, devices);
}

// One broken GPU leaves the others usable.
absl::Status AddEveryGpu(const Settings& flags, Devices& devices) {
  ASSIGN_OR_RETURN(const std::string worker, CudaWorker());
  ASSIGN_OR_RETURN(const int count, CountDevices({worker}, flags.library_paths[0]));
  absl::Status last = absl::FailedPreconditionError("there is no GPU");
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    last = AddGpu(ordinal, flags, devices);
    if (!last.ok()) spdlog::warn("{}", std::string(last.message()));
  }
  return devices.empty() ? last : absl::OkStatus();
}

absl::Status AddMeasuringDevices(const Settings& flags, Devices& devices) {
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
    // Hiding every GPU is a way of asking for the CPU.
    const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
    const bool hidden = visible != nullptr && (*visible == '\0' || *visible == '-');
    if (const std::string gpu = hidden ? "" : NvidiaHardware(); !gpu.empty()) {
      return absl::FailedPreconditionError(absl::StrCat(
          "this host has an NVIDIA GPU (", gpu, "), but it does not work: ", status.message(),
          "; `autotunectl doctor` says more, and --device cpu tunes the CPU instead"));
    }
    spdlog::info("using the CPU, since no GPU works: {}", std::string(status.message()));
  } else if (flags.device != "cpu") {
    return Invalid("--device ", Quoted(flags.device), " is not auto, cuda, cuda:N, cpu or none");
  }
  return Add({"cpu",
              {SiblingProgram("autotuned-cpu-worker")},
              true,
              flags.hang_timeout,
              "",
              flags.ignore_load},
             devices);
}

}  // namespace

absl::StatusOr<Devices> OpenDevices(const DeviceFlags& given) {
  Settings flags{given};
  ASSIGN_OR_RETURN(flags.library_paths, LibraryPaths(given));
  Devices devices;
  RETURN_IF_ERROR(AddMeasuringDevices(flags, devices));
  for (const std::string& target : flags.targets) {
    RETURN_IF_ERROR(AddCuda("target:" + Printable(target), "target", target, flags, devices));
  }
  return devices;
}

}  // namespace autotune
