#include "autotune/cudnn/engine.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "autotune/problem/device.h"

namespace autotune::cudnn {
namespace {

// The limit leaves room for a library that is newer than the header.
constexpr int64_t kMostKnobs = 128;
constexpr int64_t kMostNotes = 64;

absl::StatusOr<v1::AlgorithmProto> AlgorithmOf(const Descriptor& config) {
  ASSIGN_OR_RETURN(
      const std::vector<Descriptor> engine,
      config.GetParts(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1));
  if (engine.empty()) return absl::InternalError("cuDNN suggests a config with no engine");
  ASSIGN_OR_RETURN(const int64_t index, engine[0].Get<int64_t>(CUDNN_ATTR_ENGINE_GLOBAL_INDEX));
  ASSIGN_OR_RETURN(const std::vector<Descriptor> choices,
                   config.GetParts(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                   CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, kMostKnobs));
  Knobs knobs;
  for (const Descriptor& choice : choices) {
    ASSIGN_OR_RETURN(const auto type,
                     choice.Get<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE));
    ASSIGN_OR_RETURN(knobs[type], choice.Get<int64_t>(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE));
  }
  return MakeAlgorithm(index, knobs, 0);
}

}  // namespace

absl::StatusOr<Engine> Engine::Create(const Graph& graph, int64_t index) {
  Engine result(graph, index);
  Descriptor& engine = result.engine_;
  engine.Set(CUDNN_ATTR_ENGINE_OPERATION_GRAPH, graph.descriptor())
      .Set(CUDNN_ATTR_ENGINE_GLOBAL_INDEX, index);
  graph.SetDevice(engine, CUDNN_ATTR_ENGINE_DEVICEPROP);
  RETURN_IF_ERROR(engine.Finalize("an engine"));
  ASSIGN_OR_RETURN(result.numerical_notes_, engine.GetAll<cudnnBackendNumericalNote_t>(
                                                CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, kMostNotes));
  ASSIGN_OR_RETURN(result.behavior_notes_, engine.GetAll<cudnnBackendBehaviorNote_t>(
                                               CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, kMostNotes));
  return result;
}

bool Engine::Has(cudnnBackendNumericalNote_t note) const {
  return std::ranges::count(numerical_notes_, note) > 0;
}

bool Engine::Has(cudnnBackendBehaviorNote_t note) const {
  return std::ranges::count(behavior_notes_, note) > 0;
}

absl::StatusOr<std::vector<KnobRange>> Engine::KnobRanges() const {
  ASSIGN_OR_RETURN(const std::vector<Descriptor> infos,
                   engine_.GetParts(CUDNN_ATTR_ENGINE_KNOB_INFO, CUDNN_BACKEND_KNOB_INFO_DESCRIPTOR,
                                    kMostKnobs));
  std::vector<KnobRange> ranges;
  for (const Descriptor& info : infos) {
    KnobRange& range = ranges.emplace_back();
    ASSIGN_OR_RETURN(range.type, info.Get<cudnnBackendKnobType_t>(CUDNN_ATTR_KNOB_INFO_TYPE));
    ASSIGN_OR_RETURN(range.minimum, info.Get<int64_t>(CUDNN_ATTR_KNOB_INFO_MINIMUM_VALUE));
    ASSIGN_OR_RETURN(range.maximum, info.Get<int64_t>(CUDNN_ATTR_KNOB_INFO_MAXIMUM_VALUE));
    ASSIGN_OR_RETURN(range.step, info.Get<int64_t>(CUDNN_ATTR_KNOB_INFO_STRIDE));
  }
  return ranges;
}

std::optional<Descriptor> Engine::Configure(const Knobs& knobs) {
  std::vector<Descriptor> chosen;
  chosen.reserve(knobs.size());
  for (const auto& [type, value] : knobs) {
    const auto [entry, is_new] =
        choices_.try_emplace(std::pair(type, value), CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
    Descriptor& choice = entry->second;
    if (is_new &&
        choice.Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, static_cast<cudnnBackendKnobType_t>(type))
                .Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, value)
                .TryFinalize() != CUDNN_STATUS_SUCCESS) {
      choices_.erase(entry);
      return std::nullopt;
    }
    chosen.push_back(choice);
  }
  Descriptor config(CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  config.Set(CUDNN_ATTR_ENGINECFG_ENGINE, engine_).Set(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, chosen);
  if (config.TryFinalize() != CUDNN_STATUS_SUCCESS) return std::nullopt;
  return config;
}

absl::StatusOr<Descriptor> Engine::MakePlan(const Descriptor& config) const {
  Descriptor plan(CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  if (graph_.handle() != nullptr) plan.Set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, graph_.handle());
  graph_.SetDevice(plan, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP);
  RETURN_IF_ERROR(plan.Set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, config).Finalize("a plan"));
  return plan;
}

absl::StatusOr<std::vector<v1::AlgorithmProto>> Suggestions(const Graph& graph,
                                                            cudnnBackendHeurMode_t mode) {
  Descriptor heuristic(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  heuristic.Set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph.descriptor())
      .Set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
  graph.SetDevice(heuristic, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP);
  RETURN_IF_ERROR(heuristic.Finalize("a heuristic"));
  ASSIGN_OR_RETURN(
      const std::vector<Descriptor> configs,
      heuristic.GetParts(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR));
  std::vector<v1::AlgorithmProto> algorithms;
  for (const Descriptor& config : configs) {
    ASSIGN_OR_RETURN(algorithms.emplace_back(), AlgorithmOf(config));
  }
  return algorithms;
}

absl::StatusOr<Descriptor> MakePlan(const Graph& graph, const v1::AlgorithmProto& algorithm) {
  ASSIGN_OR_RETURN(Engine engine, Engine::Create(graph, algorithm.algo_id()));
  const std::optional<Descriptor> config = engine.Configure(KnobsOf(algorithm));
  if (!config) return CannotRun("cuDNN refuses the knobs of ", AlgorithmKey(algorithm));
  return engine.MakePlan(*config);
}

std::string Describe(int64_t engine, const Knobs& knobs) {
  static const std::map<int64_t, const char*> kNames = {
#include "autotune/names/CUDNN_KNOB_TYPE.inc"
  };
  std::string text = absl::StrCat("engine ", engine);
  for (const auto& [type, value] : knobs) {
    absl::StrAppend(
        &text, " ",
        kNames.contains(type) ? absl::AsciiStrToLower(kNames.at(type)) : absl::StrCat("knob", type),
        "=", value);
  }
  return text;
}

v1::Library LoadedLibrary() {
  const size_t version = cudnnGetVersion();
  v1::Library library;
  library.set_name(kCudnn);
  library.set_version(absl::StrCat(version / 10000, ".", version / 100 % 100, ".", version % 100));
  return library;
}

}  // namespace autotune::cudnn
