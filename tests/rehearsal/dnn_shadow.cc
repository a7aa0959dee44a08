// cuDNN's descriptor calls. They all reach the real library, which runs without a device: wherever
// the caller names the card, by a handle or an ordinal, it is given the description of an H100.
#include "tests/rehearsal/dnn_shadow.h"

#include <array>
#include <cstdlib>
#include <cstring>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "tests/rehearsal/card.h"
#include "tests/rehearsal/dnn_transforms.h"

// The real function of that name.
#define REAL(name)                                                                            \
  ([] {                                                                                       \
    static const auto kReal =                                                                 \
        reinterpret_cast<decltype(&(name))>(rehearsal::RealFunction("libcudnn.so.9", #name)); \
    return kReal;                                                                             \
  }())

namespace rehearsal {
namespace {

constexpr const char* kH100Json =
#include "autotune/h100_cudnn.inc"
    ;

struct Shadows {
  std::mutex mutex;
  std::unordered_map<const void*, std::shared_ptr<Shadow>> by_descriptor;
};

Shadows& AllShadows() {
  static auto* const kShadows = new Shadows();
  return *kShadows;
}

cudnnStatus_t DescribeAsH100(cudnnBackendDescriptor_t properties) {
  return REAL(cudnnBackendSetAttribute)(properties, CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION,
                                        CUDNN_TYPE_CHAR, std::strlen(kH100Json) + 1, kH100Json);
}

cudnnBackendDescriptor_t H100() {
  static void* const kProperties = [] {
    cudnnBackendDescriptor_t properties = nullptr;
    REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR, &properties);
    DescribeAsH100(properties);
    REAL(cudnnBackendFinalize)(properties);
    return properties;
  }();
  return kProperties;
}

// What is read back has the card's own name and memory, as the runtime gives them.
cudnnStatus_t DescribeTheCard(int64_t most, int64_t* count, void* text) {
  nlohmann::json description = nlohmann::json::parse(kH100Json);
  description["deviceName"] = kName;
  description["totalGlobalMem"] = CurrentSettings()->memory_mib << 20;
  const std::string json = description.dump();
  *count = std::ssize(json) + 1;
  if (most == 0) return CUDNN_STATUS_SUCCESS;
  if (most < *count) return Refuse(CUDNN_STATUS_BAD_PARAM, "too little room for a description");
  std::memcpy(text, json.c_str(), *count);
  return CUDNN_STATUS_SUCCESS;
}

cudnnHandle_t HandleIn(const Shadow& shadow, Shadow::Attribute attribute) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it was one.
  return reinterpret_cast<cudnnHandle_t>(shadow.Integer(attribute));
}

template <typename T>
std::vector<int64_t> Widened(const void* values, int64_t count) {
  return {static_cast<const T*>(values), static_cast<const T*>(values) + count};
}

void Remember(Shadow& shadow, Shadow::Attribute attribute, cudnnBackendAttributeType_t tag,
              int64_t count, const void* values) {
  switch (tag) {
    case CUDNN_TYPE_CHAR:
      break;
    case CUDNN_TYPE_FLOAT:
      shadow.reals[attribute] = *static_cast<const float*>(values);
      break;
    case CUDNN_TYPE_DOUBLE:
      shadow.reals[attribute] = *static_cast<const double*>(values);
      break;
    case CUDNN_TYPE_BOOLEAN:
      shadow.integers[attribute] = Widened<bool>(values, count);
      break;
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_VOID_PTR:
    case CUDNN_TYPE_HANDLE:
      shadow.integers[attribute] = Widened<int64_t>(values, count);
      break;
    case CUDNN_TYPE_BACKEND_DESCRIPTOR:
      if (attribute == CUDNN_ATTR_ENGINECFG_KNOB_CHOICES) {
        if (shadow.transform != Transform::kNone) shadow.integers[attribute] = {count};
        break;
      }
      shadow.parts[attribute].clear();
      for (int64_t i = 0; i < count; ++i) {
        const auto part = ShadowOf(static_cast<const cudnnBackendDescriptor_t*>(values)[i]);
        shadow.parts[attribute].push_back(part);
        if (part->type == CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR) shadow.graph = part;
        if (part->graph != nullptr) shadow.graph = part->graph;
        if (part->transform != Transform::kNone) shadow.transform = part->transform;
      }
      if (attribute == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
        shadow.real_config = *static_cast<const cudnnBackendDescriptor_t*>(values);
      }
      break;
    default:
      shadow.integers[attribute] = Widened<int32_t>(values, count);
  }
}

template <typename T>
std::vector<T> RealValues(cudnnBackendDescriptor_t descriptor, Shadow::Attribute attribute,
                          cudnnBackendAttributeType_t tag, std::vector<T> room) {
  int64_t count = 0;
  REAL(cudnnBackendGetAttribute)(descriptor, attribute, tag, std::ssize(room), &count, room.data());
  room.resize(count);
  return room;
}

// Calls `visit` with each descriptor that the attribute holds.
template <typename Visit>
void ForEachRealPart(cudnnBackendDescriptor_t descriptor, Shadow::Attribute attribute,
                     cudnnBackendDescriptorType_t type, size_t most, const Visit& visit) {
  std::vector<cudnnBackendDescriptor_t> room(most);
  for (cudnnBackendDescriptor_t& part : room) REAL(cudnnBackendCreateDescriptor)(type, &part);
  for (void* part : RealValues(descriptor, attribute, CUDNN_TYPE_BACKEND_DESCRIPTOR, room)) {
    visit(part);
  }
  for (cudnnBackendDescriptor_t part : room) REAL(cudnnBackendDestroyDescriptor)(part);
}

int64_t RealInteger(cudnnBackendDescriptor_t descriptor, Shadow::Attribute attribute) {
  return RealValues<int64_t>(descriptor, attribute, CUDNN_TYPE_INT64, {0}).at(0);
}

Shadow::Config ReadConfig(cudnnBackendDescriptor_t real) {
  Shadow::Config config;
  ForEachRealPart(
      real, CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1, [&](void* engine) {
        const auto has = [&](Shadow::Attribute notes, cudnnBackendAttributeType_t tag, int note) {
          return std::ranges::count(RealValues(engine, notes, tag, std::vector<int32_t>(64)), note);
        };
        config.engine = RealInteger(engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
        config.compiled = has(CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE, CUDNN_TYPE_BEHAVIOR_NOTE,
                              CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) > 0;
        config.tensor_cores = has(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE,
                                  CUDNN_NUMERICAL_NOTE_TENSOR_CORE) > 0;
        for (const int note : {CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC,
                               CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION}) {
          config.exact &=
              has(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_TYPE_NUMERICAL_NOTE, note) == 0;
        }
      });
  ForEachRealPart(real, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES, CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, 16,
                  [&](void* choice) {
                    config.knobs[RealValues<int32_t>(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE,
                                                     CUDNN_TYPE_KNOB_TYPE, {0})
                                     .at(0)] =
                        RealInteger(choice, CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE);
                  });
  return config;
}

// The card's times are set against those of the real heuristics' first pick.
void NoteSuggestions(const Shadow& graph) {
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  if (graph.suggestions != nullptr || ShadowOf(graph.self).get() != &graph) return;
  std::vector<Shadow::Config> configs;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    cudnnBackendDescriptor_t heuristic = nullptr;
    cudnnBackendDescriptor_t properties = H100();
    REAL(cudnnBackendCreateDescriptor)(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, &heuristic);
    const auto set = [&](Shadow::Attribute attribute, cudnnBackendAttributeType_t tag,
                         const void* value) {
      REAL(cudnnBackendSetAttribute)(heuristic, attribute, tag, 1, value);
    };
    set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR,
        static_cast<const void*>(&graph.self));
    set(CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, &mode);
    set(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, CUDNN_TYPE_BACKEND_DESCRIPTOR,
        static_cast<const void*>(&properties));
    if (REAL(cudnnBackendFinalize)(heuristic) == CUDNN_STATUS_SUCCESS) {
      ForEachRealPart(heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
                      40, [&](void* config) { configs.push_back(ReadConfig(config)); });
    }
    REAL(cudnnBackendDestroyDescriptor)(heuristic);
  }
  graph.suggestions = std::make_shared<const std::vector<Shadow::Config>>(std::move(configs));
}

// Whether an engine is for the card itself. One for a described GPU is left to the real library.
bool IsForTheCard(const Shadow& engine) {
  const Shadow* device = engine.Part(CUDNN_ATTR_ENGINE_DEVICEPROP);
  return device != nullptr
             ? !device->integers.empty()
             : engine.graph != nullptr && HandleIn(*engine.graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
}

// The real library would compile such a plan and then fail to load it, so the wait is acted out.
cudnnStatus_t FinalizePlan(cudnnBackendDescriptor_t plan, Shadow& shadow) {
  if (shadow.real_config == nullptr) return REAL(cudnnBackendFinalize)(plan);
  std::optional<HandleInUse> use;
  if (shadow.integers.contains(CUDNN_ATTR_EXECUTION_PLAN_HANDLE) &&
      !use.emplace(HandleIn(shadow, CUDNN_ATTR_EXECUTION_PLAN_HANDLE)).ok()) {
    return CUDNN_STATUS_BAD_PARAM;
  }
  Shadow::Config& config = shadow.config = ReadConfig(shadow.real_config);
  // cuDNN's frontend names the handle on the graph alone.
  const bool on_card =
      use || (shadow.Part(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP) == nullptr &&
              shadow.graph != nullptr && HandleIn(*shadow.graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE));
  if (on_card && shadow.graph != nullptr) NoteSuggestions(*shadow.graph);
  if (on_card && config.compiled) {
    const auto settings = CurrentSettings();
    WaitUntilUs(NowUs() + 1e3 * settings->compile_ms);
    if (settings->PlantOn("cudnn", config.engine).mischief == Mischief::kCrashInBuild) std::abort();
    config.workspace_bytes = RealInteger(shadow.real_config, CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE);
    return CUDNN_STATUS_SUCCESS;
  }
  const cudnnStatus_t status = REAL(cudnnBackendFinalize)(plan);
  if (status == CUDNN_STATUS_SUCCESS) {
    config.workspace_bytes = RealInteger(plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  }
  return status;
}

bool HasTransform(const void* descriptor) {
  const std::shared_ptr<Shadow> shadow = ShadowOf(descriptor);
  return shadow != nullptr && shadow->transform != Transform::kNone;
}

}  // namespace

std::shared_ptr<Shadow> ShadowOf(const void* descriptor) {
  Shadows& shadows = AllShadows();
  const std::lock_guard lock(shadows.mutex);
  const auto found = shadows.by_descriptor.find(descriptor);
  return found == shadows.by_descriptor.end() ? nullptr : found->second;
}

}  // namespace rehearsal

using namespace rehearsal;  // NOLINT(google-build-using-namespace)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnBackendCreateDescriptor(cudnnBackendDescriptorType_t type,
                                           cudnnBackendDescriptor_t* descriptor) {
  const cudnnStatus_t status = REAL(cudnnBackendCreateDescriptor)(type, descriptor);
  if (status != CUDNN_STATUS_SUCCESS) return status;
  const std::lock_guard lock(AllShadows().mutex);
  AllShadows().by_descriptor[*descriptor] =
      std::make_shared<Shadow>(Shadow{.type = type, .self = *descriptor});
  return status;
}

cudnnStatus_t cudnnBackendDestroyDescriptor(cudnnBackendDescriptor_t descriptor) {
  {
    const std::lock_guard lock(AllShadows().mutex);
    AllShadows().by_descriptor.erase(descriptor);
  }
  return REAL(cudnnBackendDestroyDescriptor)(descriptor);
}

cudnnStatus_t cudnnBackendSetAttribute(cudnnBackendDescriptor_t descriptor,
                                       cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t tag, int64_t count,
                                       const void* values) {
  const std::shared_ptr<Shadow> shadow = ShadowOf(descriptor);
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  if (tag == CUDNN_TYPE_HANDLE) {
    if (!Card::Access()->handles.contains(*static_cast<const cudnnHandle_t*>(values))) {
      return Refuse(CUDNN_STATUS_BAD_PARAM, "a cuDNN handle that does not exist");
    }
    if (attribute == CUDNN_ATTR_DEVICEPROP_HANDLE) status = DescribeAsH100(descriptor);
  } else if (attribute == CUDNN_ATTR_DEVICEPROP_DEVICE_ID) {
    if (tag != CUDNN_TYPE_INT32 ||
        *static_cast<const int32_t*>(values) >= Card::Access()->VisibleGpus()) {
      return Refuse(CUDNN_STATUS_BAD_PARAM, "a GPU that does not exist");
    }
    status = DescribeAsH100(descriptor);
  } else if (tag != CUDNN_TYPE_BACKEND_DESCRIPTOR || count != 1 ||
             !HasTransform(*static_cast<const cudnnBackendDescriptor_t*>(values))) {
    status = REAL(cudnnBackendSetAttribute)(descriptor, attribute, tag, count, values);
  }
  if (status == CUDNN_STATUS_SUCCESS && shadow != nullptr && count > 0) {
    Remember(*shadow, attribute, tag, count, values);
  }
  return status;
}

cudnnStatus_t cudnnBackendFinalize(cudnnBackendDescriptor_t descriptor) {
  static const std::map<cudnnBackendDescriptorType_t, Shadow::Attribute> kDeviceAttributes = {
      {CUDNN_BACKEND_ENGINE_DESCRIPTOR, CUDNN_ATTR_ENGINE_DEVICEPROP},
      {CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR, CUDNN_ATTR_ENGINEHEUR_DEVICEPROP},
      {CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP}};
  const std::shared_ptr<Shadow> shadow = ShadowOf(descriptor);
  if (shadow == nullptr) return REAL(cudnnBackendFinalize)(descriptor);
  if (const auto device = kDeviceAttributes.find(shadow->type);
      device != kDeviceAttributes.end() && shadow->Part(device->second) == nullptr &&
      shadow->graph != nullptr && HandleIn(*shadow->graph, CUDNN_ATTR_OPERATIONGRAPH_HANDLE)) {
    cudnnBackendDescriptor_t properties = H100();
    REAL(cudnnBackendSetAttribute)(descriptor, device->second, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                   static_cast<void*>(&properties));
  }
  cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
  if (shadow->transform == Transform::kNone) {
    status = shadow->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR
                 ? FinalizePlan(descriptor, *shadow)
                 : REAL(cudnnBackendFinalize)(descriptor);
  }
  if (status != CUDNN_STATUS_SUCCESS && shadow->type == CUDNN_BACKEND_ENGINE_DESCRIPTOR &&
      IsForTheCard(*shadow)) {
    shadow->transform = TransformOf(*shadow);
  }
  if (shadow->transform != Transform::kNone) status = FinalizeTransform(*shadow);
  shadow->finalized = status == CUDNN_STATUS_SUCCESS;
  return status;
}

cudnnStatus_t cudnnBackendGetAttribute(void* const descriptor,
                                       cudnnBackendAttributeName_t attribute,
                                       cudnnBackendAttributeType_t tag, int64_t most,
                                       int64_t* count, void* values) {
  const std::shared_ptr<Shadow> shadow = ShadowOf(descriptor);
  if (attribute == CUDNN_ATTR_DEVICEPROP_JSON_REPRESENTATION && shadow != nullptr &&
      !shadow->integers.empty()) {
    return DescribeTheCard(most, count, values);
  }
  if (shadow != nullptr && shadow->transform != Transform::kNone)
    return GetOfTransform(*shadow, attribute, most, count, values);
  const bool compiled = shadow != nullptr && shadow->finalized && shadow->config.compiled;
  if (compiled && attribute == CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE) {
    if (count != nullptr) *count = 1;
    *static_cast<int64_t*>(values) = shadow->config.workspace_bytes;
    return CUDNN_STATUS_SUCCESS;
  }
  if (compiled && attribute == CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG) {
    if (count != nullptr) *count = 1;
    if (most > 0) ShadowOf(*static_cast<void**>(values))->real_config = shadow->real_config;
    return CUDNN_STATUS_SUCCESS;
  }
  // The configs of a heuristic, and their engines, are for its graph.
  for (int64_t i = 0; tag == CUDNN_TYPE_BACKEND_DESCRIPTOR && values != nullptr && i < most; ++i) {
    const auto part = ShadowOf(static_cast<cudnnBackendDescriptor_t*>(values)[i]);
    if (part != nullptr && shadow != nullptr) part->graph = shadow->graph;
  }
  const bool stands_in = shadow != nullptr && shadow->type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR &&
                         shadow->real_config != nullptr;
  return REAL(cudnnBackendGetAttribute)(stands_in ? shadow->real_config : descriptor, attribute,
                                        tag, most, count, values);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
