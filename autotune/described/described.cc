#include "autotune/described/described.h"

#include <filesystem>
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "autotune/base/small_file.h"

namespace autotune {
namespace {

constexpr const char* kH100Json =
#include "autotune/h100_cudnn.inc"
    ;
// This JSON says, for each GPU's name, what differs from an H100.
constexpr const char* kGpusJson =
#include "autotune/gpus.inc"
    ;
constexpr absl::string_view kMarker = "# autotuned: ";

absl::Status NotADescription(const nlohmann::json::exception& error) {
  return Invalid("it is not like what `autotunectl describe` writes: ", error.what());
}

}  // namespace

absl::StatusOr<TargetDescription> ParseDescription(const std::string& json) try {
  const nlohmann::json gpu = nlohmann::json::parse(json);
  for (const char* key : {"deviceVer", "multiProcessorCount", "l2CacheSize", "totalGlobalMem"}) {
    if (!gpu.at(key).is_number_integer() || gpu.at(key) < 10)
      return Invalid(key, " must be a whole number, 10 or more");
  }
  v1::Device device;
  device.set_name(Printable(gpu.at("deviceName").get<std::string>()));
  device.set_compute_capability(gpu.at("deviceVer").get<int>() / 10);
  device.set_core_count(gpu.at("multiProcessorCount"));
  device.set_l2_bytes(gpu.at("l2CacheSize"));
  device.set_memory_bytes(gpu.at("totalGlobalMem"));
  device.set_core_clock_khz(gpu.value("smClockRateKHz", 0));
  device.set_memory_clock_khz(gpu.value("memClockRateKHz", 0));
  device.set_memory_bus_bits(gpu.value("memoryBusWidth", 0));
  device.set_driver_version(gpu.value("driverVer", 0));
  return TargetDescription{device, gpu.dump()};
} catch (const nlohmann::json::exception& error) {
  return NotADescription(error);
}

absl::StatusOr<TargetDescription> DescribeTarget(const std::string& target) {
  const auto gpus = nlohmann::ordered_json::parse(kGpusJson);
  std::vector<std::string> names;
  for (const auto& [name, figures] : gpus.items()) {
    names.push_back(name);
    if (!absl::EqualsIgnoreCase(name, target)) continue;
    auto gpu = nlohmann::ordered_json::parse(kH100Json);
    gpu.update(figures);
    return ParseDescription(gpu.dump());
  }
  if (std::error_code ignored; !std::filesystem::exists(target, ignored))
    return Invalid("it is no file, and not ", OneOf(names));
  ASSIGN_OR_RETURN(const std::string text, ReadSmallFile(target));
  if (absl::StrContains(text, '\0')) return Invalid("this is not UTF-8 text; save it as UTF-8");
  for (const absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"))) {
    if (absl::string_view rest = absl::StripAsciiWhitespace(line);
        absl::ConsumePrefix(&rest, kMarker))
      return ParseDescription(std::string(rest));
  }
  return ParseDescription(text);
}

absl::StatusOr<std::string> TargetFile(const TargetDescription& description,
                                       const std::string& cudnn_version,
                                       const std::string& cuda_version) try {
  const v1::Device& device = description.device;
  const nlohmann::json gpu = nlohmann::json::parse(description.json);
  const auto figure = [&](const char* key) { return gpu.at(key).get<int64_t>(); };
  const int capability = device.compute_capability();
  const std::vector<std::string> cuda = absl::StrSplit(cuda_version, '.');
  std::string text = absl::StrCat(
      "# A GPU, for `autotuned --target` and for XLA's target config. Each reads its own part.\n",
      kMarker, description.json, "\nplatform_name: \"CUDA\"\ndevice_description_str: \"",
      absl::CEscape(device.name()), "\"\nruntime_version { major: ", cuda.at(0),
      " minor: ", cuda.at(1), " patch: 0 }\ngpu_device_info {\n  dnn_version: \"", cudnn_version,
      "\"\n  cuda_compute_capability { major: ", capability / 10, " minor: ", capability % 10,
      capability >= 90 ? " feature_extension: ACCELERATED_FEATURES" : "",
      " }\n  clock_rate_ghz: ", static_cast<double>(figure("smClockRateKHz")) / 1e6, "\n");
  const nlohmann::json& grid = gpu.at("maxGridSize");
  for (const auto& [name, value] : std::vector<std::pair<const char*, int64_t>>{
           {"core_count", device.core_count()},
           // The memory makes two transfers a cycle.
           {"memory_bandwidth", 2000 * figure("memClockRateKHz") * device.memory_bus_bits() / 8},
           {"l2_cache_size", device.l2_bytes()},
           {"device_memory_size", device.memory_bytes()},
           {"fpus_per_core", capability <= 80 ? 64 : 128},
           {"threads_per_warp", figure("warpSize")},
           {"threads_per_block_limit", figure("maxThreadsPerBlock")},
           {"threads_per_core_limit", figure("maxThreadsPerSM")},
           {"registers_per_block_limit", figure("regsPerBlock")},
           {"registers_per_core_limit", figure("maxRegistersPerSM")},
           {"shared_memory_per_block", figure("maxSharedMemoryPerBlock")},
           {"shared_memory_per_block_optin", figure("maxSharedMemoryPerBlockOptin")},
           {"shared_memory_per_core",
            figure("maxSharedMemoryPerBlockOptin") + figure("reservedSharedMemoryPerBlock")},
           {"block_dim_limit_x", grid.at(0)},
           {"block_dim_limit_y", grid.at(1)},
           {"block_dim_limit_z", grid.at(2)}}) {
    absl::StrAppend(&text, "  ", name, ": ", value, "\n");
  }
  return text + "}\n";
} catch (const nlohmann::json::exception& error) {
  return NotADescription(error);
}

}  // namespace autotune
