// An owning wrapper of cuDNN's backend descriptors, and the conversion of cuDNN's statuses.
#ifndef AUTOTUNE_CUDNN_DESCRIPTOR_H_
#define AUTOTUNE_CUDNN_DESCRIPTOR_H_

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "autotune/base/status.h"

namespace autotune::cudnn {

// Converts a status. NOT_SUPPORTED becomes UNIMPLEMENTED, BAD_PARAM becomes FAILED_PRECONDITION, a
// failed allocation becomes RESOURCE_EXHAUSTED, and any other error becomes INTERNAL.
absl::Status Check(cudnnStatus_t status, const char* call);

// Returns cuDNN's tag for the values of a C++ type.
template <typename T>
constexpr cudnnBackendAttributeType_t TagOf() {
  if constexpr (std::is_same_v<T, int64_t>)
    return CUDNN_TYPE_INT64;
  else if constexpr (std::is_same_v<T, int32_t>)
    return CUDNN_TYPE_INT32;
  else if constexpr (std::is_same_v<T, bool>)
    return CUDNN_TYPE_BOOLEAN;
  else if constexpr (std::is_same_v<T, char>)
    return CUDNN_TYPE_CHAR;
  else if constexpr (std::is_same_v<T, float>)
    return CUDNN_TYPE_FLOAT;
  else if constexpr (std::is_same_v<T, double>)
    return CUDNN_TYPE_DOUBLE;
  else if constexpr (std::is_same_v<T, void*>)
    return CUDNN_TYPE_VOID_PTR;
  else if constexpr (std::is_same_v<T, cudnnHandle_t>)
    return CUDNN_TYPE_HANDLE;
  else if constexpr (std::is_same_v<T, cudnnDataType_t>)
    return CUDNN_TYPE_DATA_TYPE;
  else if constexpr (std::is_same_v<T, cudnnConvolutionMode_t>)
    return CUDNN_TYPE_CONVOLUTION_MODE;
  else if constexpr (std::is_same_v<T, cudnnPointwiseMode_t>)
    return CUDNN_TYPE_POINTWISE_MODE;
  else if constexpr (std::is_same_v<T, cudnnBackendHeurMode_t>)
    return CUDNN_TYPE_HEUR_MODE;
  else if constexpr (std::is_same_v<T, cudnnBackendKnobType_t>)
    return CUDNN_TYPE_KNOB_TYPE;
  else if constexpr (std::is_same_v<T, cudnnBackendNumericalNote_t>)
    return CUDNN_TYPE_NUMERICAL_NOTE;
  else {
    static_assert(std::is_same_v<T, cudnnBackendBehaviorNote_t>);
    return CUDNN_TYPE_BEHAVIOR_NOTE;
  }
}

// Copies share the descriptor. A descriptor that is set on another stays alive with it. The first
// error of creating or setting is kept, and Finalize returns it.
//
//   Descriptor choice(CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR);
//   RETURN_IF_ERROR(choice.Set(CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, type).Finalize("a knob"));
class Descriptor {
 public:
  using Attribute = cudnnBackendAttributeName_t;

  explicit Descriptor(cudnnBackendDescriptorType_t type);

  template <typename T>
  Descriptor& Set(Attribute attribute, T value) {
    return SetRaw(attribute, TagOf<T>(), 1, &value);
  }
  template <typename T>
  Descriptor& Set(Attribute attribute, const std::vector<T>& values) {
    return SetRaw(attribute, TagOf<T>(), std::ssize(values), values.data());
  }
  Descriptor& Set(Attribute attribute, const Descriptor& part) {
    return Set(attribute, std::vector{part});
  }
  Descriptor& Set(Attribute attribute, const std::vector<Descriptor>& parts);

  absl::Status Finalize(const char* what);
  // Finalizes without making an error message, since most of a sweep's calls fail.
  cudnnStatus_t TryFinalize();

  template <typename T>
  absl::StatusOr<std::vector<T>> GetAll(Attribute attribute, int64_t most) const {
    std::vector<T> values(most);
    ASSIGN_OR_RETURN(const int64_t count, GetRaw(attribute, TagOf<T>(), most, values.data()));
    values.resize(count);
    return values;
  }
  template <typename T>
  absl::StatusOr<T> Get(Attribute attribute) const {
    T value{};
    RETURN_IF_ERROR(GetRaw(attribute, TagOf<T>(), 1, &value).status());
    return value;
  }
  absl::StatusOr<std::string> GetText(Attribute attribute) const;
  // Returns up to `most` descriptors. If `most` is 0, it first asks cuDNN how many there are.
  absl::StatusOr<std::vector<Descriptor>> GetParts(Attribute attribute,
                                                   cudnnBackendDescriptorType_t type,
                                                   int64_t most = 0) const;

  cudnnBackendDescriptor_t get() const { return state_->raw; }

 private:
  Descriptor& SetRaw(Attribute attribute, cudnnBackendAttributeType_t tag, int64_t count,
                     const void* values);
  absl::StatusOr<int64_t> GetRaw(Attribute attribute, cudnnBackendAttributeType_t tag, int64_t most,
                                 void* values) const;

  struct State {
    State() = default;
    State(const State&) = delete;
    State& operator=(const State&) = delete;
    ~State();

    cudnnBackendDescriptor_t raw = nullptr;
    cudnnStatus_t status = CUDNN_STATUS_SUCCESS;
    std::vector<std::shared_ptr<State>> parts;
  };
  std::shared_ptr<State> state_;
};

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_DESCRIPTOR_H_
