#include "client/preload/cublas_calls.h"

#include <algorithm>
#include <bit>
#include <initializer_list>

namespace autotune::preload {
namespace {

Type TypeOfCuda(cudaDataType type) {
  constexpr std::array kTypes = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F,     CUDA_R_64F,
                                 CUDA_R_8I,  CUDA_R_32I,  CUDA_R_8F_E4M3, CUDA_R_8F_E5M2};
  const auto* found = std::ranges::find(kTypes, type);
  return found == kTypes.end() ? kNoType : static_cast<Type>(kF16 + (found - kTypes.begin()));
}

uint32_t AlignmentOf(std::initializer_list<const void*> pointers) {
  uintptr_t bits = 256;
  for (const void* pointer : pointers) bits |= reinterpret_cast<uintptr_t>(pointer);
  return uint32_t{1} << std::countr_zero(bits);
}

// Returns whether a problem can describe it. `beta` is on the host.
bool SetArithmetic(int64_t compute, const void* beta, SeenMatmul& seen) {
  seen.tf32 = seen.tf32 != 0 || compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? 1 : 0;
  if (compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32) {
    seen.compute = kF32;
    seen.accumulate = *static_cast<const float*>(beta) != 0 ? 1 : 0;
  } else if (compute == CUBLAS_COMPUTE_64F) {
    seen.compute = kF64;
    seen.accumulate = *static_cast<const double*>(beta) != 0 ? 1 : 0;
  }
  return seen.compute != kNoType && seen.a.type != kNoType && seen.b.type != kNoType &&
         seen.c.type != kNoType && seen.d.type != kNoType;
}

// 0 for one that this version of the library lacks.
template <typename T>
T Attribute(auto get, auto descriptor, auto attribute) {
  T value{};
  size_t written = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are pointers.
  get(descriptor, attribute, static_cast<void*>(&value), sizeof(value), &written);
  return value;
}

template <typename T>
T Of(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute) {
  return Attribute<T>(REAL(cublasLtMatmulDescGetAttribute), operation, attribute);
}

template <typename T>
T Of(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
  return Attribute<T>(REAL(cublasLtMatrixLayoutGetAttribute), layout, attribute);
}

// Without a type unless it is column-major.
Matrix MatrixOf(cublasLtMatrixLayout_t layout, int32_t operation, const void* scale) {
  const bool column_major = Of<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_COL;
  const auto type = static_cast<cudaDataType>(Of<uint32_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE));
  return {column_major ? TypeOfCuda(type) : kNoType, operation != CUBLAS_OP_N,
          Of<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD),
          Of<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), scale != nullptr};
}

// What the start of each column, and of each matrix of the batch, is a multiple of. It is up to
// 256.
uint32_t StrideAlignmentOf(cublasLtMatrixLayout_t layout) {
  // By Type. A type that we do not know counts as one byte.
  constexpr std::array<uint64_t, kF8e5m2 + 1> kBytes = {1, 2, 2, 4, 8, 1, 4, 1, 1};
  const Matrix matrix = MatrixOf(layout, CUBLAS_OP_N, nullptr);
  const bool batched = Of<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) > 1;
  const uint64_t strides = matrix.ld | (batched ? matrix.batch_stride : 0);
  return uint32_t{1} << std::countr_zero(strides * kBytes[matrix.type] | 256);
}

// Returns whether a problem can describe them.
bool SetScaleModes([[maybe_unused]] cublasLtMatmulDesc_t operation, SeenMatmul& seen) {
  if (seen.a.scaled == 0 && seen.b.scaled == 0) return true;
#if CUBLAS_VERSION >= 120900
  const auto mode = Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE);
  seen.row_wise_scales = mode == CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F ? 1 : 0;
  return mode == Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE) &&
         (seen.row_wise_scales != 0 || mode == CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F);
#else
  return false;
#endif
}

}  // namespace

const Imports* TorchImports() {
  static const Imports* const kImports = Imports::Of("libtorch_cuda.so").release();
  return kImports;
}

SeenMatmul BlasCall::Describe() const {
  const auto& [a, b, c] = matrices;
  const auto matrix = [](const BlasMatrix& x) {
    return Matrix{TypeOfCuda(x.type), x.operation != CUBLAS_OP_N, x.ld, x.batch_stride};
  };
  cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_DEVICE;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  REAL(cublasGetPointerMode_v2)(handle, &pointers);
  REAL(cublasGetMathMode)(handle, &math);
  const int mode = math & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
  SeenMatmul seen{0, 0, m, n, k, batch, matrix(a), matrix(b), matrix(c), matrix(c)};
  seen.tf32 = mode == CUBLAS_TF32_TENSOR_OP_MATH ? 1 : 0;
  seen.alignment_bytes = AlignmentOf({a.data, b.data, c.data});
  const bool plain = pointers == CUBLAS_POINTER_MODE_HOST && mode <= CUBLAS_TF32_TENSOR_OP_MATH;
  return plain && SetArithmetic(compute, beta, seen) ? seen : SeenMatmul{};
}

SeenMatmul LtCall::Describe() const {
  const auto scale = [&](cublasLtMatmulDescAttributes_t which) {
    return Of<const void*>(operation, which);
  };
  SeenMatmul seen{};
  seen.a = MatrixOf(a, Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA),
                    scale(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER));
  seen.b = MatrixOf(b, Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB),
                    scale(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER));
  seen.c = MatrixOf(c, CUBLAS_OP_N, scale(CUBLASLT_MATMUL_DESC_C_SCALE_POINTER));
  seen.d = MatrixOf(d, CUBLAS_OP_N, scale(CUBLASLT_MATMUL_DESC_D_SCALE_POINTER));
  seen.m = Of<int64_t>(d, CUBLASLT_MATRIX_LAYOUT_ROWS);
  seen.n = Of<int64_t>(d, CUBLASLT_MATRIX_LAYOUT_COLS);
  seen.k = Of<int64_t>(
      a, seen.a.transposed != 0 ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS);
  seen.batch = Of<int32_t>(d, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  seen.fast_accumulation = Of<uint8_t>(operation, CUBLASLT_MATMUL_DESC_FAST_ACCUM);
  seen.alignment_bytes = AlignmentBytes();
  // The values of these epilogues are bits.
  auto epilogue =
      Of<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE) & ~CUBLASLT_EPILOGUE_DEFAULT;
  for (const auto& [part, flag] : {std::pair(CUBLASLT_EPILOGUE_BIAS, &seen.bias),
                                   {CUBLASLT_EPILOGUE_RELU, &seen.relu},
                                   {CUBLASLT_EPILOGUE_GELU, &seen.gelu}}) {
    *flag = (epilogue & part) != 0 ? 1 : 0;
    epilogue &= ~part;
  }
  const bool plain = epilogue == 0 && Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE) ==
                                          CUBLASLT_POINTER_MODE_HOST;
  return plain && SetScaleModes(operation, seen) &&
                 SetArithmetic(Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), beta,
                               seen)
             ? seen
             : SeenMatmul{};
}

uint32_t LtCall::AlignmentBytes() const {
  return AlignmentOf({a_data, b_data, c_data, d_data,
                      Of<const void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER)});
}

bool LtCall::Fits(const cublasLtMatmulAlgo_t& algorithm) const {
  cublasLtMatmulHeuristicResult_t result{};
  if (REAL(cublasLtMatmulAlgoCheck)(handle, operation, a, b, c, d, &algorithm, &result) !=
          CUBLAS_STATUS_SUCCESS ||
      result.workspaceSize > workspace_bytes) {
    return false;
  }
  const uint32_t pointers = AlignmentBytes();
  const auto suits = [&](cublasLtMatrixLayout_t layout, cublasLtMatmulAlgoCapAttributes_t need) {
    const uint32_t aligned = std::min(pointers, StrideAlignmentOf(layout));
    if (aligned == 256) return true;
    const auto bytes =
        Attribute<uint32_t>(REAL(cublasLtMatmulAlgoCapGetAttribute), &algorithm, need);
    return bytes != 0 && bytes <= aligned;
  };
  return suits(a, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_A_BYTES) &&
         suits(b, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_B_BYTES) &&
         suits(c, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_C_BYTES) &&
         suits(d, CUBLASLT_ALGO_CAP_MIN_ALIGNMENT_D_BYTES);
}

bool LtCall::AllowsTf32() const {
  return Of<int32_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE) == CUBLAS_COMPUTE_32F_FAST_TF32;
}

void LtCall::ForbidTf32() const {
  const int32_t full = CUBLAS_COMPUTE_32F;
  REAL(cublasLtMatmulDescSetAttribute)(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE, &full,
                                       sizeof(full));
}

cublasStatus_t LtCall::Run(const cublasLtMatmulAlgo_t* algorithm) const {
  return REAL(cublasLtMatmul)(handle, operation, alpha, a_data, a, b_data, b, beta, c_data, c,
                              d_data, d, algorithm, workspace, workspace_bytes, stream);
}

cublasStatus_t LtCall::RunOwnPick() const {
  cublasLtMatmulPreference_t preference = nullptr;
  cublasStatus_t status = REAL(cublasLtMatmulPreferenceCreate)(&preference);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  const auto prefer = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    REAL(cublasLtMatmulPreferenceSetAttribute)(preference, attribute, &value, sizeof(value));
  };
  prefer(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t{workspace_bytes});
  prefer(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
         uint32_t{CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE});
  for (const auto attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    prefer(attribute, AlignmentBytes());
  }
  cublasLtMatmulHeuristicResult_t first{};
  int count = 0;
  status = REAL(cublasLtMatmulAlgoGetHeuristic)(handle, operation, a, b, c, d, preference, 1,
                                                &first, &count);
  REAL(cublasLtMatmulPreferenceDestroy)(preference);
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  return count > 0 ? Run(&first.algo) : CUBLAS_STATUS_NOT_SUPPORTED;
}

}  // namespace autotune::preload
