// A Contraction describes a problem in the terms of view.h, so that one reference checks every
// operation. It is a plain value, and its views point to no data.
#ifndef AUTOTUNE_VERIFY_CONTRACTION_H_
#define AUTOTUNE_VERIFY_CONTRACTION_H_

#include <array>
#include <cstdint>
#include <optional>
#include <utility>

#include "autotune/problem/problem.h"
#include "autotune/verify/view.h"
#include "autotuned/buffers.h"

namespace autotune::verify {

// kOperandScale holds this value. It is not 1, so that a kernel that ignores the scales fails.
inline constexpr double kOperandScaleValue = 2;

struct Tensor {
  View view;
  // This counts the elements of the storage, gaps included.
  int64_t elements = 0;

  int64_t Bytes() const { return (elements * FormatOf(view.type).bits + 7) / 8; }
};

struct Contraction {
  std::array<std::optional<Tensor>, kSlotCount> tensors;
  std::array<Window, 3> windows;
  Epilogue epilogue;
  // kBiasGradient holds this tensor's sums along its axis 2.
  Slot summed = kOut;
  Scalar compute = Scalar::kF32;
  bool allow_tf32 = false;
  int64_t alignment_bytes = 0;

  // Returns the slot's view, or a default view if the problem does not have that slot.
  View ViewOf(Slot slot) const { return tensors[slot].value_or(Tensor{}).view; }
  // Returns the largest number of terms that one output sums.
  int64_t Terms() const {
    const Index sizes = ViewOf(kRhs).sizes;
    return Count(sizes) / sizes[0] / sizes[1];
  }
};

inline Contraction ContractionOf(const Problem& problem) {
  return problem.operation().AsContraction(problem.proto());
}

inline Scalar ScalarOf(v1::DataType type) {
  // The table is in the order of v1::DataType, from F16.
  constexpr std::array kScalars = {Scalar::kF16, Scalar::kBf16, Scalar::kF32,  Scalar::kF64,
                                   Scalar::kS8,  Scalar::kS32,  Scalar::kE4m3, Scalar::kE5m2,
                                   Scalar::kC64, Scalar::kC128};
  return kScalars.at(type - v1::F16);
}

inline Tensor Transposed(Tensor tensor) {
  std::swap(tensor.view.sizes[1], tensor.view.sizes[2]);
  std::swap(tensor.view.strides[1], tensor.view.strides[2]);
  tensor.view.vector_axis = 3 - tensor.view.vector_axis;
  return tensor;
}

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_CONTRACTION_H_
