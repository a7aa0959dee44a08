#include "client/preload/cublas_calls.h"

#include <algorithm>
#include <array>
#include <bit>
#include <initializer_list>
#include <span>

#include "client/preload/program_settings.h"

namespace autotune::preload {
namespace {

// The order is that of Type, from kF16 on.
constexpr std::array kCudaTypes = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F,     CUDA_R_64F,
                                   CUDA_R_8I,  CUDA_R_32I,  CUDA_R_8F_E4M3, CUDA_R_8F_E5M2,
                                   CUDA_C_32F, CUDA_C_64F};
// The order is that of v1::Matmul::Epilogue.
constexpr auto kEpilogues = std::to_array<uint32_t>(
    {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS, CUBLASLT_EPILOGUE_RELU,
     CUBLASLT_EPILOGUE_RELU_BIAS, CUBLASLT_EPILOGUE_RELU_AUX, CUBLASLT_EPILOGUE_RELU_AUX_BIAS,
     CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS, CUBLASLT_EPILOGUE_GELU_AUX,
     CUBLASLT_EPILOGUE_GELU_AUX_BIAS, CUBLASLT_EPILOGUE_BGRADA, CUBLASLT_EPILOGUE_BGRADB,
     CUBLASLT_EPILOGUE_DRELU, CUBLASLT_EPILOGUE_DRELU_BGRAD, CUBLASLT_EPILOGUE_DGELU,
     CUBLASLT_EPILOGUE_DGELU_BGRAD});
// Every epilogue with an auxiliary tensor has this bit.
constexpr uint32_t kAuxBit = 128;

constexpr Description kUnknown{{}, kUnknownForm};

Type TypeOf(int32_t cuda_type) {
  const auto* found = std::ranges::find(kCudaTypes, cuda_type);
  return found == kCudaTypes.end() ? kNoType
                                   : static_cast<Type>(kF16 + (found - kCudaTypes.begin()));
}

int64_t AlignmentOf(std::initializer_list<const void*> pointers) {
  uintptr_t bits = 256;
  for (const void* pointer : pointers) bits |= reinterpret_cast<uintptr_t>(pointer);
  return int64_t{1} << std::countr_zero(bits);
}

// `scalar` is on the host.
bool IsZero(const void* scalar, Type type) {
  return std::ranges::all_of(std::span(static_cast<const char*>(scalar), BytesOf(type)),
                             [](char byte) { return byte == 0; });
}

// Returns whether the arithmetic is plain, as opposed to pedantic, emulated or narrowed.
bool SetCompute(int32_t compute, MatmulCall& call) {
  const bool f32 = call.a.type == kF32 || call.a.type == kC64;
  call.tf32 = f32 && compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 1 : 0;
  switch (compute) {
    case CUBLAS_COMPUTE_16F:
      call.compute = kF16;
      return true;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_FAST_TF32:
      call.compute = kF32;
      return true;
    case CUBLAS_COMPUTE_64F:
      call.compute = kF64;
      return true;
    case CUBLAS_COMPUTE_32I:
      call.compute = kS32;
      return true;
    default:
      return false;
  }
}

// Completes the description of a call whose types, sizes and pointer mode are filled in.
Description Conclude(MatmulCall call, const void* alpha, const void* beta,
                     std::initializer_list<const void*> a_b_c_d) {
  const auto* data = a_b_c_d.begin();
  if (call.a.type == kNoType || call.b.type == kNoType || call.c.type == kNoType ||
      call.d.type == kNoType || call.scale == kNoType || alpha == nullptr || beta == nullptr ||
      std::min({call.m, call.n, call.k, int64_t{call.batch}}) < 1) {
    return kUnknown;
  }
  call.accumulate = call.device_scalars != 0 || !IsZero(beta, call.scale) ? 1 : 0;
  // With an alpha of 0, the library must not read A and B.
  if ((call.device_scalars == 0 && IsZero(alpha, call.scale)) || data[0] == nullptr ||
      data[1] == nullptr || (call.accumulate != 0 && data[2] == nullptr) || data[3] == nullptr) {
    return kUnknown;
  }
  const ProgramSettings settings = CurrentSettings();
  const bool f32 = call.a.type == kF32 || call.a.type == kC64;
  if ((f32 && (settings.emulates_f32 || (call.tf32 != 0 ? settings.tf32_off : settings.tf32_on))) ||
      (call.compute == kF64 && settings.emulates_f64)) {
    return {{}, kSpecialMath};
  }
  if (settings.batch_invariant) return {call, kBatchInvariance};
  // A program bans split-K so that a row's bits do not depend on the other rows.
  return {call, call.reduction_mask == CUBLASLT_REDUCTION_SCHEME_NONE ? kNoSplitK : kNoReason};
}

class LtReader {
 public:
  LtReader(const Lt& lt, cublasLtMatmulDesc_t operation) : lt_(lt), operation_(operation) {}

  template <typename T = int32_t>
  T Of(cublasLtMatmulDescAttributes_t attribute) const {
    return Attribute<T>(lt_.get_operation, operation_, attribute);
  }
  template <typename T = int32_t>
  T Of(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) const {
    return Attribute<T>(lt_.get_layout, layout, attribute);
  }

  // The matrix has no type unless it is laid out by rows or columns, and batched by a stride.
  Matrix MatrixOf(cublasLtMatrixLayout_t layout, bool batched) const {
    // This is CUBLASLT_MATRIX_LAYOUT_BATCH_MODE, which the headers name from 12.9 on.
    constexpr auto kBatchMode = static_cast<cublasLtMatrixLayoutAttribute_t>(8);
    const int32_t order = Of(layout, CUBLASLT_MATRIX_LAYOUT_ORDER);
    const bool plain = order <= CUBLASLT_ORDER_ROW && Of(layout, kBatchMode) == 0;
    return {Of<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD),
            batched ? Of<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET) : 0,
            plain ? TypeOf(Of(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)) : kNoType,
            order == CUBLASLT_ORDER_ROW};
  }

  // These two return whether a problem can describe what they read.
  bool ReadEpilogue(MatmulCall& call) const {
    const auto epilogue = Of<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE);
    call.epilogue = std::ranges::find(kEpilogues, epilogue) - kEpilogues.begin();
    if (epilogue == CUBLASLT_EPILOGUE_DEFAULT) return true;
    const int32_t bias = Of(CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
    call.bias = TypeOf(bias);
    call.alignment_bytes = std::min(
        call.alignment_bytes, AlignmentOf({Of<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER)}));
    if (call.epilogue == kEpilogues.size() || (bias >= 0 && call.bias == kNoType) ||
        (call.batch > 1 && Of<int64_t>(CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE) != 0)) {
      return false;
    }
    if ((epilogue & kAuxBit) == 0) return true;
    call.alignment_bytes =
        std::min(call.alignment_bytes,
                 AlignmentOf({Of<const void*>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER)}));
    // A problem's auxiliary tensor is as narrow as the library allows, and has the default type.
    const bool mask = (epilogue & CUBLASLT_EPILOGUE_RELU) != 0 ||
                      (epilogue & CUBLASLT_EPILOGUE_DRELU) == CUBLASLT_EPILOGUE_DRELU;
    const int64_t unit = mask ? 128 : 8;
    const auto ld = Of<int64_t>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD);
    const int32_t type = Of(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_DATA_TYPE);
    return ld == (call.m + unit - 1) / unit * unit && (type < 0 || TypeOf(type) == call.d.type) &&
           (call.batch == 1 ||
            Of<int64_t>(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE) == ld * call.n);
  }

  bool ReadScales(MatmulCall& call) const {
    if (call.a.type != kF8e4m3 && call.a.type != kF8e5m2) return true;
    const auto is_set = [&](cublasLtMatmulDescAttributes_t pointer) {
      return Of<const void*>(pointer) != nullptr ? 1 : 0;
    };
    call.a.scaled = is_set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER);
    call.b.scaled = is_set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER);
    call.c.scaled = is_set(CUBLASLT_MATMUL_DESC_C_SCALE_POINTER);
    call.d.scaled = is_set(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER);
    call.amax = is_set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER);
    call.fast_accumulation = Of<uint8_t>(CUBLASLT_MATMUL_DESC_FAST_ACCUM);
    // The scale modes of A, B, C and D start at kFirstMode, and kOuterVector means a vector of
    // scales. The headers name the modes from 12.8 on.
    constexpr int kFirstMode = 31;
    constexpr int32_t kOuterVector = 3;
    const auto mode = [&](int operand) {
      return Of(static_cast<cublasLtMatmulDescAttributes_t>(kFirstMode + operand));
    };
    const int32_t of_a = mode(0);
    call.row_wise_scales = of_a == kOuterVector ? 1 : 0;
    return (of_a == 0 || of_a == kOuterVector) && mode(1) == of_a && mode(2) == 0 && mode(3) == 0;
  }

  // These attributes are not in the headers of every version. Version 12 has counters that other
  // kernels wait on, and later releases of 13 have an alpha and a beta for each matrix of a batch.
  bool HasOtherVersionsExtras(const MatmulCall& call) const {
    const auto is_set = [&](int attribute) {
      return Of<int64_t>(static_cast<cublasLtMatmulDescAttributes_t>(attribute)) != 0;
    };
    return lt_.major == 12 ? is_set(29) || is_set(30)
                           : call.batch > 1 && (is_set(39) || is_set(40));
  }

  // Reads CUBLASLT_MATMUL_DESC_BATCH_INVARIANCE_FLAGS, without the bit that stands for the default.
  bool AsksForBatchInvariance() const {
    return lt_.major > 12 && (Of(static_cast<cublasLtMatmulDescAttributes_t>(41)) & ~0x8000) != 0;
  }

 private:
  const Lt& lt_;
  cublasLtMatmulDesc_t operation_;
};

}  // namespace

cudaDataType CudaTypeOf(Type type) { return kCudaTypes.at(type - kF16); }

int64_t BytesOf(Type type) {
  constexpr std::array<int64_t, kC128 + 1> kBytes = {1, 2, 2, 4, 8, 1, 4, 1, 1, 8, 16};
  return kBytes.at(type);
}

cublasComputeType_t ComputeTypeOf(const MatmulCall& call) {
  if (call.compute == kF16) return CUBLAS_COMPUTE_16F;
  if (call.compute == kF64) return CUBLAS_COMPUTE_64F;
  if (call.compute == kS32) return CUBLAS_COMPUTE_32I;
  return call.tf32 != 0 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

Description LtCall::Describe(const Lt& lt, uint32_t reduction_mask) const {
  if (operation == nullptr || a == nullptr || b == nullptr || c == nullptr || d == nullptr)
    return kUnknown;
  const LtReader read(lt, operation);
  MatmulCall call{};
  call.batch = read.Of(d, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  call.a = read.MatrixOf(a, call.batch > 1);
  call.b = read.MatrixOf(b, call.batch > 1);
  call.d = read.MatrixOf(d, call.batch > 1);
  call.c = c == d ? call.d : read.MatrixOf(c, call.batch > 1);
  const int32_t op_a = read.Of(CUBLASLT_MATMUL_DESC_TRANSA);
  const int32_t op_b = read.Of(CUBLASLT_MATMUL_DESC_TRANSB);
  call.a.transposed = op_a == CUBLAS_OP_T ? 1 : 0;
  call.b.transposed = op_b == CUBLAS_OP_T ? 1 : 0;
  call.m = read.Of<int64_t>(d, CUBLASLT_MATRIX_LAYOUT_ROWS);
  call.n = read.Of<int64_t>(d, CUBLASLT_MATRIX_LAYOUT_COLS);
  call.k = read.Of<int64_t>(
      a, op_a == CUBLAS_OP_N ? CUBLASLT_MATRIX_LAYOUT_COLS : CUBLASLT_MATRIX_LAYOUT_ROWS);
  if (!SetCompute(read.Of(CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), call)) return {{}, kSpecialMath};
  if (read.Of(CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET) != 0) return {{}, kFewerMultiprocessors};
  if (read.AsksForBatchInvariance()) return {{}, kBatchInvariance};
  call.scale = TypeOf(read.Of(CUBLASLT_MATMUL_DESC_SCALE_TYPE));
  const int32_t pointer_mode = read.Of(CUBLASLT_MATMUL_DESC_POINTER_MODE);
  call.device_scalars = pointer_mode == CUBLASLT_POINTER_MODE_DEVICE ? 1 : 0;
  call.alignment_bytes = AlignmentOf({a_data, b_data, c_data, d_data});
  call.reduction_mask = reduction_mask;
  call.workspace_bytes =
      workspace != nullptr && AlignmentOf({workspace}) == 256 ? workspace_bytes : 0;
  const bool known =
      std::max(op_a, op_b) <= CUBLAS_OP_T && pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE &&
      read.Of(CUBLASLT_MATMUL_DESC_TRANSC) == CUBLAS_OP_N &&
      read.Of(CUBLASLT_MATMUL_DESC_FILL_MODE) == CUBLAS_FILL_MODE_FULL &&
      !read.HasOtherVersionsExtras(call) && read.ReadEpilogue(call) && read.ReadScales(call);
  return known ? Conclude(call, alpha, beta, {a_data, b_data, c_data, d_data}) : kUnknown;
}

Description GemmCall::Describe(const Blas& blas) {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointer_mode = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  int multiprocessors = 0;
  if (blas.get_stream(handle, &stream) != CUBLAS_STATUS_SUCCESS ||
      blas.get_pointer_mode(handle, &pointer_mode) != CUBLAS_STATUS_SUCCESS ||
      blas.get_math_mode(handle, &math) != CUBLAS_STATUS_SUCCESS ||
      blas.get_sm_count_target(handle, &multiprocessors) != CUBLAS_STATUS_SUCCESS ||
      std::max(a.operation, b.operation) > CUBLAS_OP_T) {
    return kUnknown;
  }
  if (workspace.stream != stream || workspace.data == nullptr) workspace = {.stream = stream};
  if (multiprocessors != 0) return {{}, kFewerMultiprocessors};
  if (algorithm != CUBLAS_GEMM_DEFAULT && algorithm != CUBLAS_GEMM_DEFAULT_TENSOR_OP)
    return {{}, kOwnAlgorithm};

  const auto matrix = [&](const Operand& x) {
    return Matrix{x.ld, batch > 1 ? x.batch_stride : 0, TypeOf(x.type), 0,
                  x.operation == CUBLAS_OP_T};
  };
  MatmulCall call{m, n, k, matrix(a), matrix(b), matrix(c), matrix(c), batch};
  const bool f32 = call.a.type == kF32 || call.a.type == kC64;
  const int mode = math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  if (!SetCompute(compute, call) ||
      (mode != CUBLAS_DEFAULT_MATH && mode != CUBLAS_TF32_TENSOR_OP_MATH)) {
    return {{}, kSpecialMath};
  }
  if (f32 && mode == CUBLAS_TF32_TENSOR_OP_MATH) call.tf32 = 1;
  call.scale = call.c.type == kC64 || call.c.type == kC128 ? call.c.type : call.compute;
  call.device_scalars = pointer_mode == CUBLAS_POINTER_MODE_DEVICE ? 1 : 0;
  call.alignment_bytes = AlignmentOf({a.data, b.data, c.data});
  call.reduction_mask =
      mode != math ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_MASK;
  call.workspace_bytes = workspace.bytes;
  Description description = Conclude(call, alpha, beta, {a.data, b.data, c.data, c.data});
  if (f32 && algorithm == CUBLAS_GEMM_DEFAULT_TENSOR_OP && description.reason == kNoReason)
    description.reason = kTensorOpAlgorithm;
  return description;
}

bool GemmCall::MakeDescriptors(const Lt& lt, const MatmulCall& described,
                               GemmDescriptors& made) const {
  bool good = true;
  const auto check = [&](cublasStatus_t status) { good &= status == CUBLAS_STATUS_SUCCESS; };
  check(lt.init_operation(&made.operation, sizeof(cublasLtMatmulDescOpaque_t),
                          ComputeTypeOf(described), CudaTypeOf(described.scale)));
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, int32_t value) {
    check(lt.set_operation(&made.operation, attribute, &value, sizeof(value)));
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, a.operation);
  set(CUBLASLT_MATMUL_DESC_TRANSB, b.operation);
  set(CUBLASLT_MATMUL_DESC_POINTER_MODE,
      described.device_scalars != 0 ? CUBLASLT_POINTER_MODE_DEVICE : CUBLASLT_POINTER_MODE_HOST);
  const auto lay_out = [&](cublasLtMatrixLayout_t layout, const Operand& x, int rows, int columns) {
    if (x.operation != CUBLAS_OP_N) std::swap(rows, columns);
    check(lt.init_layout(layout, sizeof(*layout), x.type, rows, columns, x.ld));
    if (batch == 1) return;
    check(lt.set_layout(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batch, sizeof(batch)));
    check(lt.set_layout(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &x.batch_stride,
                        sizeof(x.batch_stride)));
  };
  lay_out(&made.a, a, m, k);
  lay_out(&made.b, b, k, n);
  lay_out(&made.c, c, m, n);
  return good;
}

// cuBLAS's manual allows its handle in place of cuBLASLt's.
LtCall GemmCall::AsLtCall(GemmDescriptors& descriptors) const {
  return {reinterpret_cast<cublasLtHandle_t>(handle),
          &descriptors.operation,
          alpha,
          a.data,
          &descriptors.a,
          b.data,
          &descriptors.b,
          beta,
          c.data,
          &descriptors.c,
          const_cast<void*>(c.data),
          &descriptors.c,
          workspace.data,
          workspace.bytes,
          workspace.stream};
}

}  // namespace autotune::preload
