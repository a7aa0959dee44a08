// The device memory that a ConvolutionPlan or a MatmulPlan runs on. The caller owns all of it.
//
//   autotune::Buffers ForwardBuffers(void* x, void* w, void* y, void* workspace, uint64_t bytes) {
//     autotune::Buffers buffers;
//     buffers.tensors[autotune::kLhs] = x;
//     buffers.tensors[autotune::kRhs] = w;
//     buffers.tensors[autotune::kOut] = y;
//     buffers.workspace = workspace;
//     buffers.workspace_bytes = bytes;
//     return buffers;
//   }

#ifndef AUTOTUNED_BUFFERS_H_
#define AUTOTUNED_BUFFERS_H_

#include <array>
#include <cstdint>

namespace autotune {

// A Slot says which tensor goes where. kSide is the input that is added to the result, if any.
//
//                    kLhs  kRhs  kOut  kSide
//   forward, fused   x     w     y     z
//   backward input   dy    w     dx
//   backward filter  x     dy    dw
//   matmul           A     B     D     C
enum Slot : uint8_t {
  kLhs,
  kRhs,
  kSide,
  kBias,
  // These hold one f32 each: the scale of fp8 A and B, and that of C and D. See also kRowScales.
  kOperandScale,
  kUnitScale,
  kOut,
  kAux,
  // These replace kOperandScale with one f32 for each row of D, and one for each column.
  kRowScales,
  kColumnScales,
  // A DRELU or DGELU epilogue reads here what the forward pass wrote to kAux.
  kAuxInput,
  kBiasGradient,
  // This holds one f32.
  kAmax,
  // A matmul with scalars in device memory reads one value here, which is both alpha and beta.
  kScalars,
  kSlotCount,
};

// A slot that the problem does not have stays null. Each pointer must be aligned as the problem
// says, and the workspace must be as large as the plan asks.
struct Buffers {
  std::array<void*, kSlotCount> tensors = {};
  void* workspace = nullptr;
  uint64_t workspace_bytes = 0;

  // The comparison is spelt out, since clients may compile as C++17.
  bool operator==(const Buffers& other) const {
    return tensors == other.tensors && workspace == other.workspace &&
           workspace_bytes == other.workspace_bytes;
  }
};

}  // namespace autotune

#endif  // AUTOTUNED_BUFFERS_H_
