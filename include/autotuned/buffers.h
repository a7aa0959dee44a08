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

// Which tensor goes where. kSide is the input that is added to the result, if there is one.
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
  // One f32 each: the scale of fp8 A and B, and that of C and D. Row-wise scales are further down.
  kOperandScale,
  kUnitScale,
  kOut,
  kAux,
  // In place of kOperandScale: one f32 for each row of D, and one for each column.
  kRowScales,
  kColumnScales,
  // For a DRELU or DGELU epilogue: what the forward pass wrote to kAux.
  kAuxInput,
  kBiasGradient,
  // One f32.
  kAmax,
  // For a matmul with scalars in device memory: one value, which is both alpha and beta.
  kScalars,
  kSlotCount,
};

// A slot that the problem does not have stays null. Each pointer must be aligned as the problem
// says, and the workspace must be as large as the plan asks.
struct Buffers {
  std::array<void*, kSlotCount> tensors = {};
  void* workspace = nullptr;
  uint64_t workspace_bytes = 0;

  // Spelt out, since clients may compile as C++17.
  bool operator==(const Buffers& other) const {
    return tensors == other.tensors && workspace == other.workspace &&
           workspace_bytes == other.workspace_bytes;
  }
};

}  // namespace autotune

#endif  // AUTOTUNED_BUFFERS_H_
