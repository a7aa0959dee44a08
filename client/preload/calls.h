// What passes between `autotunectl run` and its library in the program, which come from one build.
// The structs have no padding, so equal ones have equal bytes.
#ifndef AUTOTUNE_CLIENT_PRELOAD_CALLS_H_
#define AUTOTUNE_CLIENT_PRELOAD_CALLS_H_

#include <array>
#include <cstdint>

namespace autotune::preload {

// Names the folder of a run, which holds these two. Without it the library does nothing.
inline constexpr const char* kFolderVariable = "AUTOTUNED_RUN";
inline constexpr const char* kSocketName = "socket";
inline constexpr const char* kCallCountersName = "counters";

// NOLINTBEGIN(performance-enum-size): see above.

// As v1::DataType numbers them.
enum Type : int32_t { kNoType, kF16, kBf16, kF32, kF64, kS8, kS32, kF8e4m3, kF8e5m2, kC64, kC128 };

// Why a call must run as the program made it.
enum Reason : int32_t {
  kNoReason,
  // No problem describes it.
  kUnknownForm,
  kOwnAlgorithm,
  // Pedantic or emulated arithmetic, or NVIDIA_TF32_OVERRIDE.
  kSpecialMath,
  kFewerMultiprocessors,
  kNoSplitK,
  kBatchInvariance,
  // An f32 call names CUBLAS_GEMM_DEFAULT_TENSOR_OP, as PyTorch 2.16 always does. Before Ampere
  // that lets cuBLAS round to f16, which no problem describes. From Ampere on it has no effect.
  kTensorOpAlgorithm,
};

enum Library : int32_t { kCudnn, kCublasLt, kCublas };

// NOLINTEND(performance-enum-size)

struct Tensor {
  int64_t type;
  std::array<int64_t, 5> sizes, strides;

  bool operator==(const Tensor&) const = default;
};

// A graph of one convolution. What a lower rank leaves over is 0.
struct ConvCall {
  // The spatial dimensions. With 0, it is a graph that no problem describes.
  int64_t rank;
  // As v1::Convolution::Direction.
  int64_t direction;
  int64_t compute;
  int64_t reversed;
  // At most 32.
  int64_t alignment_bytes;
  Tensor x, w, y;
  std::array<int64_t, 3> pad_low, pad_high, stride, dilation;

  bool operator==(const ConvCall&) const = default;
};

struct Matrix {
  int64_t ld, batch_stride;
  Type type;
  uint8_t row_major, transposed;
  uint16_t scaled;
};

// As v1::Matmul, and then as v1::ProgramCall.
struct MatmulCall {
  int64_t m, n, k;
  Matrix a, b, c, d;
  // With 0, it is a call that no problem describes.
  int32_t batch;
  Type compute, scale, bias;
  // As v1::Matmul::Epilogue.
  uint8_t epilogue;
  uint8_t tf32, accumulate, fast_accumulation, row_wise_scales, device_scalars, amax;
  uint8_t reduction_mask;
  // At most 256.
  int64_t alignment_bytes;
  uint64_t workspace_bytes;
};

// What holds for a call of either kind.
struct Context {
  Library library;
  Reason reason;
  // As in v1::ProgramCall.
  int32_t deterministic, times_suggestions;
};

struct Gpu {
  // It ends with a zero byte, and is empty if the driver does not say.
  std::array<char, 256> name;
  std::array<char, 16> uuid;
  int64_t compute_capability, multiprocessors, l2_bytes, memory_bytes;
};

// A process sends one for each distinct call, when it first makes it.
struct Request {
  // The hook for JAX uses the same socket, and no JSON starts like this.
  static constexpr int64_t kMark = 0x4c4c4143'00000000;

  int64_t mark = kMark;
  Gpu gpu;
  // Such as 91900.
  int64_t library_version;
  // The call is part of no graph capture, so it can be held while its problem is tuned.
  int64_t may_wait;
  Context context;
  // The one of the other library is all zeros.
  ConvCall conv;
  MatmulCall matmul;
};

struct Knob {
  int64_t number, value;
  // For cuBLASLt: the size of the attribute `number`. With 0, `number` counts 32-bit words of the
  // algorithm's own bytes.
  int64_t bytes;
};

struct Offer {
  int64_t id;
  // A convolution in f32 that was tuned with TF32 allowed, or with TF32 forbidden.
  int64_t with_tf32, without_tf32;
  int64_t knob_count;
  std::array<Knob, 32> knobs;
};

struct Reply {
  static constexpr int kMostOffers = 4;

  // Of the call's counters in the counters.
  int64_t row;
  // The preferred one comes first. A matmul has at most one.
  int64_t offer_count;
  std::array<Offer, kMostOffers> offers;
};

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_CALLS_H_
