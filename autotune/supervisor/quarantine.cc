#include "autotune/supervisor/quarantine.h"

#include <algorithm>

#include "absl/strings/str_cat.h"

namespace autotune {
namespace {

constexpr size_t kFaultsOfAFamily = 3;
// After this many faults in one search that no family explains, the whole id is dropped.
constexpr size_t kMostFaultsOfAnId = 12;

}  // namespace

bool Quarantine::Family::Has(const v1::AlgorithmProto& algorithm) const {
  return std::ranges::all_of(knobs, [&](const auto& knob) {
    return algorithm.tuning_knobs().contains(knob.first) &&
           algorithm.tuning_knobs().at(knob.first) == knob.second;
  });
}

bool Quarantine::Successes::MayInclude(const Knobs& family) const {
  return any && std::ranges::all_of(family, [&](const Setting& s) { return settings.contains(s); });
}

void Quarantine::BeginSearch() {
  for (auto& [id, engine] : engines_) {
    std::erase_if(engine.dropped, [](const Family& family) { return !family.lasting; });
    engine.earlier.any |= engine.now.any;
    engine.earlier.settings.merge(engine.now.settings);
    engine.now = {};
    engine.faults.clear();
  }
}

void Quarantine::NoteSuccess(const v1::AlgorithmProto& algorithm) {
  Engine& engine = engines_[algorithm.algo_id()];
  engine.now.any = true;
  for (const auto& [knob, value] : algorithm.tuning_knobs())
    engine.now.settings.emplace(knob, value);
  if (engine.faults.size() < kMostFaultsOfAnId)
    std::erase_if(engine.dropped, [&](const Family& family) { return family.Has(algorithm); });
}

// Returns the narrowest family that explains the last fault and two others.
std::optional<Quarantine::Family> Quarantine::FamilyBehindLastFault(const Engine& engine) {
  const auto sharing = [&](const Knobs& knobs) {
    std::vector<Family> faults;
    std::ranges::copy_if(engine.faults, std::back_inserter(faults), [&](const Family& fault) {
      return std::ranges::includes(fault.knobs, knobs);
    });
    return faults;
  };
  Family family{};
  for (const auto& setting : engine.faults.back().knobs) {
    if (!engine.now.any || engine.now.settings.contains(setting)) continue;
    family.knobs.insert(setting);
    if (sharing(family.knobs).size() < kFaultsOfAFamily) family.knobs.erase(setting.first);
  }
  const std::vector<Family> faults = sharing(family.knobs);
  if (faults.size() < kFaultsOfAFamily || engine.now.MayInclude(family.knobs)) return std::nullopt;
  family.lasting =
      std::ranges::all_of(faults, &Family::lasting) && !engine.earlier.MayInclude(family.knobs);
  return family;
}

void Quarantine::NoteFault(const v1::AlgorithmProto& algorithm, bool lasting) {
  Engine& engine = engines_[algorithm.algo_id()];
  engine.faults.push_back({KnobsOf(algorithm), lasting});
  if (const std::optional<Family> family = FamilyBehindLastFault(engine)) {
    engine.dropped.push_back(*family);
    std::erase_if(engine.faults, [&](const Family& fault) {
      return std::ranges::includes(fault.knobs, family->knobs);
    });
  }
  if (engine.faults.size() == kMostFaultsOfAnId) engine.dropped.push_back({{}, false});
}

std::optional<std::string> Quarantine::Objection(const v1::AlgorithmProto& algorithm) const {
  const auto engine = engines_.find(algorithm.algo_id());
  if (engine == engines_.end()) return std::nullopt;
  for (const Family& family : engine->second.dropped) {
    if (!family.Has(algorithm)) continue;
    const std::string name =
        family.knobs.empty() ? absl::StrCat(algorithm.algo_id())
                             : AlgorithmKey(MakeAlgorithm(algorithm.algo_id(), family.knobs, 0));
    return absl::StrCat("other kernels of the family ", name, " kept faulting on this device");
  }
  return std::nullopt;
}

}  // namespace autotune
