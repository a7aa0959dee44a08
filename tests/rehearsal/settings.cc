#include "tests/rehearsal/settings.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

namespace rehearsal {
namespace {

Plant ParsePlant(const nlohmann::json& json) {
  static const std::map<std::string, Mischief> kNames = {
      {"none", Mischief::kNone},
      {"wrong", Mischief::kWrongResult},
      {"stray", Mischief::kStrayWrite},
      {"fault", Mischief::kFault},
      {"hang", Mischief::kHang},
      {"no_memory", Mischief::kNoMemory},
      {"crash_in_build", Mischief::kCrashInBuild},
      {"wait", Mischief::kWaits}};
  return {json.at("library"), json.at("id"), kNames.at(json.value("mischief", "none")),
          json.value("time_factor", 1.0), json.value("extra_power", 0.0)};
}

// A misspelt key throws, and so ends the test that wrote it.
Settings Parse(nlohmann::json json) {
  Settings settings;
  const auto take = [&](const char* key, auto& value) {
    value = json.value(key, value);
    json.erase(key);
  };
  take("gpus", settings.gpus);
  take("multiprocessors", settings.multiprocessors);
  take("driver_version", settings.driver_version);
  take("exclusive_mode", settings.exclusive_mode);
  take("memory_mib", settings.memory_mib);
  take("others_mib", settings.others_mib);
  take("neighbour", settings.neighbour);
  take("clock_share", settings.clock_share);
  take("sag_after_ms", settings.sag_after_ms);
  take("sag", settings.sag);
  take("noise", settings.noise);
  take("event_step_us", settings.event_step_us);
  take("power_cap", settings.power_cap);
  take("power_window_ms", settings.power_window_ms);
  take("module_load_ms", settings.module_load_ms);
  take("first_use_ms", settings.first_use_ms);
  take("suggests", settings.suggests);
  take("cliff", settings.cliff);
  take("frameworks_compute", settings.frameworks_compute);
  take("compile_ms", settings.compile_ms);
  for (const nlohmann::json& plant : json["plants"]) settings.plants.push_back(ParsePlant(plant));
  json.erase("plants");
  if (json.contains("cublaslt_ids")) settings.cublaslt_ids = json["cublaslt_ids"].dump();
  json.erase("cublaslt_ids");
  if (!json.empty()) throw std::invalid_argument("unknown rehearsal settings: " + json.dump());
  return settings;
}

}  // namespace

Plant Settings::PlantOn(const std::string& library, int64_t id) const {
  for (const Plant& plant : plants) {
    if (plant.library == library && plant.id == id) return plant;
  }
  return {};
}

std::shared_ptr<const Settings> CurrentSettings() {
  static std::mutex mutex;
  static auto settings = std::make_shared<const Settings>();
  static std::filesystem::file_time_type read_at = std::filesystem::file_time_type::min();
  const char* path = std::getenv("CUDA_REHEARSAL");
  const std::lock_guard lock(mutex);
  if (path == nullptr) return settings;
  if (const auto written_at = std::filesystem::last_write_time(path); written_at != read_at) {
    read_at = written_at;
    settings = std::make_shared<const Settings>(Parse(nlohmann::json::parse(std::ifstream(path))));
  }
  return settings;
}

}  // namespace rehearsal
