// Every convolution direction and every matmul is one contraction:
//
//   out[g, i, j, p] = sum over r, q of lhs[g, i, r, position(p, q)] * rhs[g, j, r, q]
//
// where g is a group or batch, and p and q run over up to three spatial axes. These are the plain
// types that describe it to host and device code.
#ifndef AUTOTUNE_VERIFY_VIEW_H_
#define AUTOTUNE_VERIFY_VIEW_H_

#include <array>
#include <cstdint>

#include "autotune/verify/scalar.h"

namespace autotune::verify {

// A view's axes are g, then (i, r), (j, r) or (i, j), then the spatial ones.
inline constexpr int kAxes = 6;
inline constexpr int kFirstSpatial = 3;
using Index = std::array<int64_t, kAxes>;

AUTOTUNE_HD inline int64_t Count(const Index& sizes) {
  int64_t count = 1;
  for (int axis = 0; axis < kAxes; ++axis) count *= sizes[axis];
  return count;
}

// Axis 1 varies fastest, as the rows of a column-major matrix do; then 2, ..., 5, 0.
AUTOTUNE_HD inline Index Unflatten(int64_t flat, const Index& sizes) {
  Index index{};
  for (int axis = 1; axis < kAxes; ++axis) {
    if (sizes[axis] == 1) continue;
    index[axis] = flat % sizes[axis];
    flat /= sizes[axis];
  }
  index[0] = flat;
  return index;
}

AUTOTUNE_HD inline int64_t Flatten(const Index& index, const Index& sizes) {
  int64_t flat = index[0];
  for (int axis = kAxes - 1; axis > 0; --axis) flat = flat * sizes[axis] + index[axis];
  return flat;
}

// A View is a tensor in memory. A broadcast axis has size 1 and stride 0, and takes any index.
struct View {
  void* data = nullptr;
  Scalar type = Scalar::kF32;
  Index sizes = {1, 1, 1, 1, 1, 1};
  // The strides are in elements.
  Index strides = {};
  // Along this axis `vector` neighbours are stored together, and the stride is between vectors.
  int vector_axis = 0;
  int vector = 1;

  AUTOTUNE_HD int64_t Offset(Index index) const {
    int64_t offset = 0;
    if (vector > 1) {
      offset = index[vector_axis] % vector;
      index[vector_axis] /= vector;
    }
    for (int axis = 0; axis < kAxes; ++axis) offset += index[axis] * strides[axis];
    return offset;
  }

  AUTOTUNE_HD Value At(const Index& index) const { return Load(data, Offset(index), type); }
};

// position(p, q) = (p * per_p + q * per_q + offset) / divisor. There is no term where that is no
// whole number or lies outside lhs.
struct Window {
  int64_t per_p = 0;
  int64_t per_q = 0;
  int64_t offset = 0;
  int64_t divisor = 1;
};

enum class Activation : uint8_t {
  kNone,
  kRelu,
  kRelu6,
  kLeakyRelu,
  kElu,
  kSigmoid,
  kTanh,
  kGelu,
  kGeluTanh
};

// out = activation(scale * sum + side_scale * side + bias)
struct Epilogue {
  double scale = 1;
  double side_scale = 0;
  Activation activation = Activation::kNone;
  double slope = 0;
};

}  // namespace autotune::verify

#endif  // AUTOTUNE_VERIFY_VIEW_H_
