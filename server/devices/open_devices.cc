#include "server/devices/open_devices.h"

#include <spdlog/spdlog.h>

#include <algorithm>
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

// Hiding every GPU is a way of asking for the CPU.
bool HidesEveryGpu(const Variables& environment) {
  return std::ranges::any_of(environment, [](const std::string& entry) {
    return entry == "CUDA_VISIBLE_DEVICES=" || entry.starts_with("CUDA_VISIBLE_DEVICES=-");
  });
}

class Opener {
 public:
  Opener(const DeviceFlags& flags, const WorkerSetup& setup, Devices& devices)
      : flags_(flags), setup_(setup), devices_(devices) {}

  absl::StatusOr<std::vector<RemoteDevice*>> OpenAll() && {
    RETURN_IF_ERROR(AddMeasuringDevices());
    for (const std::string& target : flags_.targets)
      RETURN_IF_ERROR(AddCuda("target:" + Printable(target), "target", target));
    return std::move(opened_);
  }

 private:
  absl::Status Add(const std::string& name, Command command, bool measures,
                   const Variables& environment) {
    auto device = RemoteDevice::Open(
        {name, std::move(command), measures, flags_.hang_timeout, environment, flags_.ignore_load});
    if (!device.ok()) return At(name, device.status());
    spdlog::info("{} is {}", name, WithPlainModels(ModelOf((*device)->description())));
    RemoteDevice* const entry = devices_.Add(*std::move(device));
    if (std::ranges::count(opened_, entry) > 0) {
      spdlog::warn("{} has those library versions already", name);
    } else {
      opened_.push_back(entry);
    }
    return absl::OkStatus();
  }

  // Adds the device once for each set of libraries.
  absl::Status AddCuda(const std::string& name, const std::string& mode,
                       const std::string& argument) {
    for (const Variables& environment : setup_.environments) {
      ASSIGN_OR_RETURN(const std::string worker, CudaWorker(environment));
      RETURN_IF_ERROR(Add(name, {worker, mode, argument}, mode == "gpu", environment));
    }
    return absl::OkStatus();
  }

  absl::Status AddGpu(int ordinal, const std::string& uuid = "") {
    const std::string number = absl::StrCat(ordinal);
    return AddCuda("cuda:" + (setup_.names_by_uuid && !uuid.empty() ? uuid.substr(0, 8) : number),
                   "gpu", number);
  }

  // One broken GPU leaves the others usable.
  absl::Status AddEveryGpu() {
    ASSIGN_OR_RETURN(const std::string worker, CudaWorker(setup_.environments[0]));
    ASSIGN_OR_RETURN(const std::vector<std::string> uuids,
                     ListGpus({worker}, setup_.environments[0]));
    absl::Status last = absl::FailedPreconditionError(
        setup_.gpu_uuid.empty() ? "there is no GPU" : "a worker does not see that GPU");
    for (int ordinal = 0; ordinal < std::ssize(uuids); ++ordinal) {
      if (!setup_.gpu_uuid.empty() && uuids[ordinal] != setup_.gpu_uuid) continue;
      last = AddGpu(ordinal, uuids[ordinal]);
      if (!last.ok()) spdlog::warn("{}", std::string(last.message()));
    }
    return opened_.empty() ? last : absl::OkStatus();
  }

  absl::Status AddMeasuringDevices() {
    if (flags_.device == "none") return absl::OkStatus();
    if (flags_.device == "cuda") return AddEveryGpu();
    absl::string_view number = flags_.device;
    if (int ordinal = 0; absl::ConsumePrefix(&number, "cuda:") &&
                         absl::SimpleAtoi(number, &ordinal) && ordinal >= 0) {
      return AddGpu(ordinal);
    }
    if (flags_.device == "auto") {
      const absl::Status status = AddEveryGpu();
      if (status.ok()) return absl::OkStatus();
      if (const std::string gpu = HidesEveryGpu(setup_.environments[0]) ? "" : NvidiaHardware();
          !gpu.empty()) {
        return absl::FailedPreconditionError(absl::StrCat(
            "this host has an NVIDIA GPU (", gpu, "), but it does not work: ", status.message(),
            "; `autotunectl doctor` says more, and --device cpu tunes the CPU instead"));
      }
      spdlog::info("using the CPU, since no GPU works: {}", std::string(status.message()));
    } else if (flags_.device != "cpu") {
      return Invalid("--device ", Quoted(flags_.device), " is not auto, cuda, cuda:N, cpu or none");
    }
    return Add("cpu", {SiblingProgram("autotuned-cpu-worker")}, true, setup_.environments[0]);
  }

  const DeviceFlags& flags_;
  const WorkerSetup& setup_;
  Devices& devices_;
  std::vector<RemoteDevice*> opened_;
};

}  // namespace

absl::StatusOr<WorkerSetup> SetupOf(const DeviceFlags& flags) {
  std::vector<std::string> folders = flags.library_folders;
  if (folders.empty()) folders.emplace_back();
  WorkerSetup setup;
  for (const std::string& folder : folders) {
    ASSIGN_OR_RETURN(const std::string path, LibraryPathOf(folder));
    setup.environments.push_back(WorkerEnvironment(path));
  }
  return setup;
}

absl::StatusOr<std::vector<RemoteDevice*>> OpenDevices(const DeviceFlags& flags,
                                                       const WorkerSetup& setup, Devices& devices) {
  return Opener(flags, setup, devices).OpenAll();
}

}  // namespace autotune
