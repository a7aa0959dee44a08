#include "tests/rehearsal/dnn_transforms.h"

#include <algorithm>

#include "tests/rehearsal/dnn_graph.h"

namespace rehearsal {
namespace {

constexpr int64_t kFftEngine = 4;
constexpr int64_t kWinogradEngine = 12;

template <typename T>
cudnnStatus_t Give(const std::vector<T>& given, int64_t most, int64_t* count, void* values) {
  if (count != nullptr) *count = std::ssize(given);
  // cuDNN's frontend asks for the count with room for values, and no place for them.
  if (values == nullptr) return CUDNN_STATUS_SUCCESS;
  std::copy_n(given.begin(), std::min(most, std::ssize(given)), static_cast<T*>(values));
  return CUDNN_STATUS_SUCCESS;
}

}  // namespace

Transform TransformOf(const Shadow& engine) {
  const int64_t index = engine.Integer(CUDNN_ATTR_ENGINE_GLOBAL_INDEX);
  if (engine.graph == nullptr || (index != kFftEngine && index != kWinogradEngine))
    return Transform::kNone;
  const int64_t taps = DnnGraph(engine.graph).TapsIfPlain();
  if (index == kWinogradEngine) return taps == 9 ? Transform::kWinograd : Transform::kNone;
  return taps > 1 ? Transform::kFft : Transform::kNone;
}

cudnnStatus_t FinalizeTransform(Shadow& shadow) {
  if (shadow.type == CUDNN_BACKEND_ENGINECFG_DESCRIPTOR &&
      shadow.integers.contains(CUDNN_ATTR_ENGINECFG_KNOB_CHOICES)) {
    return CUDNN_STATUS_NOT_SUPPORTED;
  }
  // The transformed tensors are larger than the tensors.
  const int64_t bytes = DnnGraph(shadow.graph).output().Bytes();
  const bool fft = shadow.transform == Transform::kFft;
  shadow.config = {.engine = fft ? kFftEngine : kWinogradEngine,
                   .workspace_bytes = (fft ? 8 : 2) * bytes};
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t GetOfTransform(const Shadow& shadow, Shadow::Attribute attribute, int64_t most,
                             int64_t* count, void* values) {
  switch (attribute) {
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
      return Give<int64_t>({shadow.config.engine}, most, count, values);
    case CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE:
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
      return Give<int64_t>({shadow.config.workspace_bytes}, most, count, values);
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
      return Give<int32_t>({shadow.transform == Transform::kFft ? CUDNN_NUMERICAL_NOTE_FFT
                                                                : CUDNN_NUMERICAL_NOTE_WINOGRAD},
                           most, count, values);
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
    case CUDNN_ATTR_ENGINE_KNOB_INFO:
    case CUDNN_ATTR_ENGINECFG_KNOB_CHOICES:
      return Give<int32_t>({}, most, count, values);
    case CUDNN_ATTR_ENGINECFG_ENGINE:
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG:
      if (count != nullptr) *count = 1;
      if (most > 0) {
        Shadow& part = *ShadowOf(*static_cast<void**>(values));
        part.transform = shadow.transform;
        part.graph = shadow.graph;
        part.config = shadow.config;
      }
      return CUDNN_STATUS_SUCCESS;
    default:
      return CUDNN_STATUS_NOT_SUPPORTED;
  }
}

}  // namespace rehearsal
