// These plain structs hold a call as the preloaded library sees it, and the reply of `run` to it.
//
// A description is the key under which the library remembers a call, so the structs have no padding
// and equal ones have equal bytes. protocol.h turns them into the messages of run.proto.
#ifndef AUTOTUNE_CLIENT_PRELOAD_CALLS_H_
#define AUTOTUNE_CLIENT_PRELOAD_CALLS_H_

#include <array>
#include <cstdint>
#include <vector>

namespace autotune::preload {

// This variable names a run's folder, which holds these two files. Without it the library is idle.
inline constexpr const char* kFolderVariable = "AUTOTUNED_RUN";
inline constexpr const char* kSocketName = "socket";
inline constexpr const char* kCallCountersName = "counters";

// NOLINTBEGIN(performance-enum-size): see above.

// The numbers are those of v1::DataType.
enum Type : int32_t { kNoType, kF16, kBf16, kF32, kF64, kS8, kS32, kF8e4m3, kF8e5m2, kC64, kC128 };

// Says why a call must run as the program made it. The numbers are wire::LibraryCall::Reason's.
enum Reason : int32_t {
  kNoReason,
  // No problem describes the call.
  kUnknownForm,
  kOwnAlgorithm,
  // The arithmetic is pedantic or emulated, or NVIDIA_TF32_OVERRIDE changes it.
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

// Describes a cuDNN graph of one convolution. Array entries that its rank does not use are 0.
struct ConvCall {
  // The rank counts spatial dimensions. It is 0 for a graph that no problem describes.
  int64_t rank;
  // The numbers are those of v1::Convolution::Direction.
  int64_t direction;
  int64_t compute;
  int64_t reversed;
  // This is the least alignment of the three tensors, capped at 32.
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

// Describes a matmul. The fields mean what they do in v1::Matmul and v1::ProgramCall.
struct MatmulCall {
  int64_t m, n, k;
  Matrix a, b, c, d;
  // The batch is 0 for a call that no problem describes.
  int32_t batch;
  Type compute, scale, bias;
  // The numbers are those of v1::Matmul::Epilogue.
  uint8_t epilogue;
  uint8_t tf32, accumulate, fast_accumulation, row_wise_scales, device_scalars, amax;
  uint8_t reduction_mask;
  // The alignment is capped at 256.
  int64_t alignment_bytes;
  uint64_t workspace_bytes;
};

// Holds the facts that convolutions and matmuls have in common.
struct Context {
  Library library;
  Reason reason;
  // These mean what they do in v1::ProgramCall.
  int32_t deterministic, times_suggestions;
};

struct Gpu {
  // The name ends with a zero byte, and is empty if the driver does not describe the GPU.
  std::array<char, 256> name;
  std::array<char, 16> uuid;
  int64_t compute_capability, multiprocessors, l2_bytes, memory_bytes;
};

// Holds the parts of a wire::LibraryCall.
struct Request {
  // The version is the library's own number, such as 91900.
  int64_t library_version;
  Context context;
  // Only the call of `context.library` is filled in. The other is all zeros.
  ConvCall conv;
  MatmulCall matmul;
  Gpu gpu;
  bool may_wait;
};

// Knob, Offer and Reply mirror wire::LibraryReply.
struct Knob {
  int64_t number, value, bytes;
};

struct Offer {
  int64_t id;
  std::vector<Knob> knobs;
  bool with_tf32, without_tf32;
};

struct Reply {
  // The counters have room for this many offers of one call.
  static constexpr int kMostOffers = 4;

  int64_t row;
  std::vector<Offer> offers;
};

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_CALLS_H_
