// How the preloaded library describes a call to itself, and what it keeps of the launcher's reply.
//
// A description is the key under which the library remembers a call, so the structs have no padding
// and equal ones have equal bytes. protocol.h turns them into the messages of run.proto.
#ifndef AUTOTUNE_CLIENT_PRELOAD_CALLS_H_
#define AUTOTUNE_CLIENT_PRELOAD_CALLS_H_

#include <array>
#include <cstdint>
#include <vector>

namespace autotune::preload {

// Names the folder of a run, which holds these two. Without it the library does nothing.
inline constexpr const char* kFolderVariable = "AUTOTUNED_RUN";
inline constexpr const char* kSocketName = "socket";
inline constexpr const char* kCallCountersName = "counters";

// NOLINTBEGIN(performance-enum-size): see above.

// As v1::DataType numbers them.
enum Type : int32_t { kNoType, kF16, kBf16, kF32, kF64, kS8, kS32, kF8e4m3, kF8e5m2, kC64, kC128 };

// Why a call must run as the program made it, as wire::LibraryCall::Reason numbers them.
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

// The parts of a wire::LibraryCall.
struct Request {
  // Such as 91900.
  int64_t library_version;
  Context context;
  // The one of the other library is all zeros.
  ConvCall conv;
  MatmulCall matmul;
  Gpu gpu;
  bool may_wait;
};

// These three are as in wire::LibraryReply.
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
