#include "autotune/cuda/description.h"

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/cuda/runtime.h"

namespace autotune::cuda {
namespace {

constexpr const char* kH100Json =
#include "autotune/h100_cudnn.inc"
    ;
constexpr size_t kMaxTargetBytes = 64 << 10;

absl::StatusOr<std::string> ReadTarget(const std::string& target) {
  if (absl::EqualsIgnoreCase(target, "h100")) return kH100Json;
  std::ifstream file(target, std::ios::binary);
  if (!file) return Invalid("it is neither h100 nor a file: ", std::strerror(errno));
  std::string text(kMaxTargetBytes + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (text.size() > kMaxTargetBytes)
    return Invalid("the file is larger than the limit of ", FormatBytes(kMaxTargetBytes));
  return text;
}

}  // namespace

absl::StatusOr<v1::Device> DescribeGpu() {
  cudaDeviceProp properties{};
  RETURN_IF_ERROR(Check(cudaGetDeviceProperties(&properties, 0), "cudaGetDeviceProperties"));
  // CUDA 13 has the clocks as attributes only.
  int core_khz = 0;
  int memory_khz = 0;
  int driver = 0;
  RETURN_IF_ERROR(
      Check(cudaDeviceGetAttribute(&core_khz, cudaDevAttrClockRate, 0), "cudaDeviceGetAttribute"));
  RETURN_IF_ERROR(Check(cudaDeviceGetAttribute(&memory_khz, cudaDevAttrMemoryClockRate, 0),
                        "cudaDeviceGetAttribute"));
  RETURN_IF_ERROR(Check(cudaDriverGetVersion(&driver), "cudaDriverGetVersion"));

  int mode = cudaComputeModeDefault;
  RETURN_IF_ERROR(
      Check(cudaDeviceGetAttribute(&mode, cudaDevAttrComputeMode, 0), "cudaDeviceGetAttribute"));
  int under_mps = 0;
#if CUDART_VERSION >= 12030
  RETURN_IF_ERROR(Check(cudaDeviceGetAttribute(&under_mps, cudaDevAttrMpsEnabled, 0),
                        "cudaDeviceGetAttribute"));
#endif
  if (mode != cudaComputeModeDefault && under_mps == 0) {
    return absl::FailedPreconditionError(
        "its compute mode admits at most one process, and one worker lists while another measures; "
        "use the default mode or MPS");
  }

  v1::Device device;
  device.set_name(Printable(properties.name));
  device.set_compute_capability(10 * properties.major + properties.minor);
  device.set_core_count(properties.multiProcessorCount);
  device.set_l2_bytes(properties.l2CacheSize);
  device.set_memory_bytes(static_cast<int64_t>(properties.totalGlobalMem));
  device.set_core_clock_khz(core_khz);
  device.set_memory_clock_khz(memory_khz);
  device.set_memory_bus_bits(properties.memoryBusWidth);
  device.set_driver_version(driver);
  const char* mps = std::getenv("CUDA_MPS_ACTIVE_THREAD_PERCENTAGE");
  double percentage = 0;
  device.set_partial_mps(mps != nullptr && absl::SimpleAtod(mps, &percentage) && percentage < 100);
  return device;
}

absl::StatusOr<TargetDescription> DescribeTarget(const std::string& target) {
  ASSIGN_OR_RETURN(const std::string text, ReadTarget(target));
  try {
    const nlohmann::json json = nlohmann::json::parse(text);
    for (const char* key : {"deviceVer", "multiProcessorCount", "l2CacheSize", "totalGlobalMem"}) {
      if (!json.at(key).is_number_integer() || json.at(key) < 10)
        return Invalid(key, " must be a whole number, 10 or more");
    }
    v1::Device device;
    device.set_name(Printable(json.at("deviceName").get<std::string>()));
    device.set_compute_capability(json.at("deviceVer").get<int>() / 10);
    device.set_core_count(json.at("multiProcessorCount"));
    device.set_l2_bytes(json.at("l2CacheSize"));
    device.set_memory_bytes(json.at("totalGlobalMem"));
    device.set_core_clock_khz(json.at("smClockRateKHz"));
    device.set_memory_clock_khz(json.at("memClockRateKHz"));
    device.set_memory_bus_bits(json.value("memoryBusWidth", 0));
    device.set_driver_version(json.at("driverVer"));
    return TargetDescription{device, json.dump()};
  } catch (const nlohmann::json::exception& error) {
    return Invalid("it is not like devices/h100_cudnn.json: ", error.what());
  }
}

}  // namespace autotune::cuda
