#include "client/preload/cudnn_notes.h"

#include <algorithm>

namespace autotune::preload {
namespace {

using Attribute = Note::Attribute;

struct Direction {
  cudnnBackendDescriptorType_t operation;
  Attribute alpha, beta, window, x, w, y;
};

#define AUTOTUNED_DIRECTION(operation, prefix, x, w, y)           \
  Direction {                                                     \
    CUDNN_BACKEND_OPERATION_CONVOLUTION_##operation##_DESCRIPTOR, \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_ALPHA,        \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_BETA,         \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_CONV_DESC,    \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##x,          \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##w,          \
        CUDNN_ATTR_OPERATION_CONVOLUTION_##prefix##_##y           \
  }
// The order is that of ConvCall::direction.
constexpr std::array kDirections = {AUTOTUNED_DIRECTION(FORWARD, FORWARD, X, W, Y),
                                    AUTOTUNED_DIRECTION(BACKWARD_DATA, BWD_DATA, DX, W, DY),
                                    AUTOTUNED_DIRECTION(BACKWARD_FILTER, BWD_FILTER, X, DW, DY)};

// Any attribute that is not listed here must be 0, as it is by default.
constexpr std::array kUnderstood = {
    CUDNN_ATTR_TENSOR_UNIQUE_ID,         CUDNN_ATTR_TENSOR_DATA_TYPE,
    CUDNN_ATTR_TENSOR_DIMENSIONS,        CUDNN_ATTR_TENSOR_STRIDES,
    CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT,    CUDNN_ATTR_CONVOLUTION_COMP_TYPE,
    CUDNN_ATTR_CONVOLUTION_CONV_MODE,    CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS,
    CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS,
    CUDNN_ATTR_CONVOLUTION_DILATIONS,    CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES,
    CUDNN_ATTR_OPERATIONGRAPH_HANDLE,    CUDNN_ATTR_ENGINEHEUR_MODE};

// Returns null for a descriptor that is not a convolution operation.
const Direction* DirectionOf(cudnnBackendDescriptorType_t type) {
  const auto* found = std::ranges::find(kDirections, type, &Direction::operation);
  return found == kDirections.end() ? nullptr : found;
}

template <typename T>
std::vector<int64_t> Widened(const void* values, int64_t count) {
  return {static_cast<const T*>(values), static_cast<const T*>(values) + count};
}

Type TypeOfCudnn(int64_t type) {
  constexpr std::array kTypes = {CUDNN_DATA_HALF,     CUDNN_DATA_BFLOAT16, CUDNN_DATA_FLOAT,
                                 CUDNN_DATA_DOUBLE,   CUDNN_DATA_INT8,     CUDNN_DATA_INT32,
                                 CUDNN_DATA_FP8_E4M3, CUDNN_DATA_FP8_E5M2};
  const auto* found = std::ranges::find(kTypes, type);
  return found == kTypes.end() ? kNoType : static_cast<Type>(kF16 + (found - kTypes.begin()));
}

// Returns the one note under `attribute`, or null if there is not just one, or either is doubtful.
const Note* PartOf(const Note& note, Attribute attribute) {
  const auto found = note.parts.find(attribute);
  if (note.doubtful || found == note.parts.end() || found->second.size() != 1) return nullptr;
  const Note* part = found->second[0].get();
  return part == nullptr || part->doubtful ? nullptr : part;
}

template <size_t kRoom>
bool Copy(const Note& note, Attribute attribute, size_t count, std::array<int64_t, kRoom>& to) {
  const auto found = note.numbers.find(attribute);
  if (found == note.numbers.end() || found->second.size() != count || count > kRoom) return false;
  std::ranges::copy(found->second, to.begin());
  return true;
}

bool ReadOperation(const Note& operation, const Direction& direction, ConvCall& call) {
  const Note* window = PartOf(operation, direction.window);
  if (window == nullptr) return false;
  call.direction = &direction - kDirections.data();
  call.rank = window->Number(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 0);
  call.compute = TypeOfCudnn(window->Number(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, -1));
  const int64_t mode = window->Number(CUDNN_ATTR_CONVOLUTION_CONV_MODE, -1);
  call.reversed = mode == CUDNN_CONVOLUTION ? 1 : 0;
  call.alignment_bytes = 32;
  for (const auto& [attribute, tensor] :
       {std::pair(direction.x, &call.x), {direction.w, &call.w}, {direction.y, &call.y}}) {
    const Note* note = PartOf(operation, attribute);
    if (note == nullptr ||
        !Copy(*note, CUDNN_ATTR_TENSOR_DIMENSIONS, call.rank + 2, tensor->sizes) ||
        !Copy(*note, CUDNN_ATTR_TENSOR_STRIDES, call.rank + 2, tensor->strides)) {
      return false;
    }
    tensor->type = TypeOfCudnn(note->Number(CUDNN_ATTR_TENSOR_DATA_TYPE, -1));
    call.alignment_bytes =
        std::min(call.alignment_bytes, note->Number(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, 0));
  }
  return mode >= 0 && Copy(*window, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, call.rank, call.pad_low) &&
         Copy(*window, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, call.rank, call.pad_high) &&
         Copy(*window, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, call.rank, call.stride) &&
         Copy(*window, CUDNN_ATTR_CONVOLUTION_DILATIONS, call.rank, call.dilation);
}

}  // namespace

std::shared_ptr<Note> Note::For(cudnnBackendDescriptorType_t type) {
  constexpr std::array kOthers = {
      CUDNN_BACKEND_TENSOR_DESCRIPTOR,         CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR,
      CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
      CUDNN_BACKEND_ENGINE_DESCRIPTOR,         CUDNN_BACKEND_ENGINECFG_DESCRIPTOR,
      CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
  if (DirectionOf(type) == nullptr && std::ranges::count(kOthers, type) == 0) return nullptr;
  auto note = std::make_shared<Note>();
  note->type = type;
  return note;
}

void Note::SetValues(Attribute attribute, cudnnBackendAttributeType_t tag, int64_t count,
                     const void* values) {
  if (count < 1 || values == nullptr) return;
  if (tag == CUDNN_TYPE_FLOAT || tag == CUDNN_TYPE_DOUBLE) {
    const double value = tag == CUDNN_TYPE_FLOAT ? *static_cast<const float*>(values)
                                                 : *static_cast<const double*>(values);
    const Direction* direction = DirectionOf(type);
    doubtful |= direction == nullptr || value != (attribute == direction->alpha ? 1 : 0);
    return;
  }
  std::vector<int64_t>& kept = numbers[attribute];
  switch (tag) {
    case CUDNN_TYPE_INT64:
    case CUDNN_TYPE_HANDLE:
      kept = Widened<int64_t>(values, count);
      break;
    case CUDNN_TYPE_BOOLEAN:
      kept = Widened<bool>(values, count);
      break;
    case CUDNN_TYPE_INT32:
    case CUDNN_TYPE_DATA_TYPE:
    case CUDNN_TYPE_CONVOLUTION_MODE:
    case CUDNN_TYPE_HEUR_MODE:
    case CUDNN_TYPE_TENSOR_REORDERING_MODE:
      kept = Widened<int32_t>(values, count);
      break;
    default:
      doubtful = true;
  }
  doubtful |= std::ranges::count(kUnderstood, attribute) == 0 && kept != std::vector<int64_t>{0};
}

void Note::SetParts(Attribute attribute, std::vector<std::shared_ptr<const Note>> notes) {
  if (notes.size() == 1 && notes[0] != nullptr && notes[0]->convolution) {
    convolution = notes[0]->convolution;
  } else if (const Direction* direction = DirectionOf(type);
             direction != nullptr ? std::ranges::count(std::array{direction->window, direction->x,
                                                                  direction->w, direction->y},
                                                       attribute) > 0
                                  : attribute == CUDNN_ATTR_OPERATIONGRAPH_OPS) {
    parts[attribute] = std::move(notes);
  } else {
    doubtful = true;
  }
}

int64_t Note::Number(Attribute attribute, int64_t otherwise) const {
  const auto found = numbers.find(attribute);
  return found == numbers.end() || found->second.empty() ? otherwise : found->second[0];
}

std::optional<ConvCall> CallOfGraph(const Note& graph) {
  const auto operations = graph.parts.find(CUDNN_ATTR_OPERATIONGRAPH_OPS);
  // Of all operations, only convolutions have notes.
  if (operations == graph.parts.end() ||
      std::ranges::none_of(operations->second, [](const auto& note) { return note != nullptr; })) {
    return std::nullopt;
  }
  const Note* only = PartOf(graph, CUDNN_ATTR_OPERATIONGRAPH_OPS);
  const Direction* direction = only != nullptr ? DirectionOf(only->type) : nullptr;
  ConvCall call{};
  return direction != nullptr && ReadOperation(*only, *direction, call) ? call : ConvCall{};
}

}  // namespace autotune::preload
