#include "autotune/cublaslt/descriptors.h"

#include <cstring>
#include <limits>

#include "autotune/base/status.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/data_type.h"
#include "autotune/verify/scalar.h"

namespace autotune::cublaslt {
namespace {

cudaDataType_t CudaTypeOf(v1::DataType type) {
  // The table is in the order of v1::DataType, from F16.
  constexpr std::array kTypes = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F,     CUDA_R_64F,
                                 CUDA_R_8I,  CUDA_R_32I,  CUDA_R_8F_E4M3, CUDA_R_8F_E5M2,
                                 CUDA_C_32F, CUDA_C_64F};
  return kTypes.at(type - v1::F16);
}

cublasComputeType_t ComputeTypeOf(const v1::Matmul& matmul) {
  switch (matmul.compute_type()) {
    case v1::F16:
      return CUBLAS_COMPUTE_16F;
    case v1::F64:
      return CUBLAS_COMPUTE_64F;
    case v1::S32:
      return CUBLAS_COMPUTE_32I;
    default:
      return matmul.allow_tf32() ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  }
}

cublasLtEpilogue_t EpilogueOf(v1::Matmul::Epilogue epilogue) {
  // The table is in the order of v1::Matmul::Epilogue.
  constexpr std::array kEpilogues = {CUBLASLT_EPILOGUE_DEFAULT,  CUBLASLT_EPILOGUE_BIAS,
                                     CUBLASLT_EPILOGUE_RELU,     CUBLASLT_EPILOGUE_RELU_BIAS,
                                     CUBLASLT_EPILOGUE_RELU_AUX, CUBLASLT_EPILOGUE_RELU_AUX_BIAS,
                                     CUBLASLT_EPILOGUE_GELU,     CUBLASLT_EPILOGUE_GELU_BIAS,
                                     CUBLASLT_EPILOGUE_GELU_AUX, CUBLASLT_EPILOGUE_GELU_AUX_BIAS,
                                     CUBLASLT_EPILOGUE_BGRADA,   CUBLASLT_EPILOGUE_BGRADB,
                                     CUBLASLT_EPILOGUE_DRELU,    CUBLASLT_EPILOGUE_DRELU_BGRAD,
                                     CUBLASLT_EPILOGUE_DGELU,    CUBLASLT_EPILOGUE_DGELU_BGRAD};
  return kEpilogues.at(epilogue);
}

Buffers Placeholders(uintptr_t alignment) {
  Buffers buffers;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): only the alignment is looked at.
  const auto aligned_to = [](uintptr_t bytes) { return reinterpret_cast<void*>(0x10000 + bytes); };
  buffers.tensors.fill(aligned_to(alignment));
  for (const Slot scale : {kOperandScale, kUnitScale, kRowScales, kColumnScales, kAmax})
    buffers.tensors[scale] = aligned_to(kMatmulAlignmentCap);
  return buffers;
}

absl::Status SetBatchAndOrder(cublasLtMatrixLayout_t layout, const v1::Matmul::Matrix& matrix,
                              int32_t batch) {
  const auto set = [&](cublasLtMatrixLayoutAttribute_t attribute, auto value) {
    return Check(cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof(value)),
                 "cublasLtMatrixLayoutSetAttribute");
  };
  RETURN_IF_ERROR(set(CUBLASLT_MATRIX_LAYOUT_ORDER, matrix.order() == v1::Matmul::ROW_MAJOR
                                                        ? CUBLASLT_ORDER_ROW
                                                        : CUBLASLT_ORDER_COL));
  RETURN_IF_ERROR(set(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch));
  return set(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{matrix.batch_stride()});
}

}  // namespace

absl::Status Check(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return absl::OkStatus();
  const std::string message = absl::StrCat(call, ": ", cublasLtGetStatusName(status));
  if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH)
    return CannotRun(message);
  return status == CUBLAS_STATUS_ALLOC_FAILED ? absl::ResourceExhaustedError(message)
                                              : absl::InternalError(message);
}

// A complex number starts with its real part, and zero is all zero bits.
Scalars::Scalars(const v1::Matmul& matmul, const Buffers& buffers)
    : on_device_(matmul.device_scalars() ? buffers.tensors[kScalars] : nullptr),
      accumulate_(matmul.accumulate()) {
  using verify::Scalar;
  const v1::DataType type = matmul.scale_type();
  const Scalar real = type == v1::F16                       ? Scalar::kF16
                      : type == v1::S32                     ? Scalar::kS32
                      : type == v1::F64 || type == v1::C128 ? Scalar::kF64
                                                            : Scalar::kF32;
  verify::Store(one_.data(), 0, real, {1});
}

absl::StatusOr<Handle> CreateHandle() {
  cublasLtHandle_t created = nullptr;
  RETURN_IF_ERROR(Check(cublasLtCreate(&created), "cublasLtCreate"));
  return Handle(created);
}

Descriptors::Descriptors(const v1::Matmul& matmul)
    : matmul_(matmul),
      types_{ComputeTypeOf(matmul),         CudaTypeOf(matmul.scale_type()),
             CudaTypeOf(matmul.a().type()), CudaTypeOf(matmul.b().type()),
             CudaTypeOf(matmul.c().type()), CudaTypeOf(matmul.d().type())},
      c_is_like_d_(types_.c == types_.d && matmul.c().order() == matmul.d().order() &&
                   matmul.c().leading_dimension() == matmul.d().leading_dimension() &&
                   matmul.c().batch_stride() == matmul.d().batch_stride()) {}

template <typename T>
absl::Status Descriptors::Set(cublasLtMatmulDescAttributes_t attribute, T value) {
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are pointers.
  return Check(cublasLtMatmulDescSetAttribute(operation(), attribute,
                                              static_cast<const void*>(&value), sizeof(value)),
               "cublasLtMatmulDescSetAttribute");
}

absl::Status Descriptors::MakeOperation() {
  cublasLtMatmulDesc_t created = nullptr;
  RETURN_IF_ERROR(Check(cublasLtMatmulDescCreate(&created, types_.compute, types_.scale),
                        "cublasLtMatmulDescCreate"));
  operation_.reset(created);
  RETURN_IF_ERROR(
      Set(CUBLASLT_MATMUL_DESC_TRANSA, matmul_.a().transpose() ? CUBLAS_OP_T : CUBLAS_OP_N));
  RETURN_IF_ERROR(
      Set(CUBLASLT_MATMUL_DESC_TRANSB, matmul_.b().transpose() ? CUBLAS_OP_T : CUBLAS_OP_N));
  RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE, EpilogueOf(matmul_.epilogue())));
  // The bias type is left alone: a canonical problem has the one that cuBLASLt assumes.
  RETURN_IF_ERROR(
      Set(CUBLASLT_MATMUL_DESC_FAST_ACCUM, static_cast<int8_t>(matmul_.fast_accumulation())));
  if (matmul_.device_scalars())
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_POINTER_MODE, CUBLASLT_POINTER_MODE_DEVICE));
  if (matmul_.row_wise_scales()) {
#if CUBLAS_VERSION >= 120900
    for (const auto mode : {CUBLASLT_MATMUL_DESC_A_SCALE_MODE, CUBLASLT_MATMUL_DESC_B_SCALE_MODE})
      RETURN_IF_ERROR(Set(mode, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F));
#else
    return CannotRun("row-wise scales need a build with CUDA 12.9 or later");
#endif
  }
  return BindScales(Placeholders(kMatmulAlignmentCap));
}

absl::StatusOr<Descriptors> Descriptors::Create(const v1::Matmul& matmul) {
  if (matmul.batch() > std::numeric_limits<int32_t>::max())
    return CannotRun("cuBLASLt's batch count is 32 bits");
  Descriptors result(matmul);
  RETURN_IF_ERROR(result.MakeOperation());
  for (const Operand operand : {Operand::kA, Operand::kB, Operand::kC, Operand::kD}) {
    const v1::Matmul::Matrix& matrix = MatrixOf(matmul, operand);
    const MatrixShape shape = ShapeOf(matmul, operand);
    cublasLtMatrixLayout_t layout = nullptr;
    RETURN_IF_ERROR(
        Check(cublasLtMatrixLayoutCreate(&layout, CudaTypeOf(shape.type), shape.stored_rows,
                                         shape.stored_columns, matrix.leading_dimension()),
              "cublasLtMatrixLayoutCreate"));
    result.layouts_[static_cast<size_t>(operand)].reset(layout);
    RETURN_IF_ERROR(SetBatchAndOrder(layout, matrix, static_cast<int32_t>(matmul.batch())));
  }
  return result;
}

absl::Status Descriptors::BindScales(const Buffers& buffers) {
  if (matmul_.amax())
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, buffers.tensors[kAmax]));
  if (matmul_.row_wise_scales()) {
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, buffers.tensors[kRowScales]));
    return Set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, buffers.tensors[kColumnScales]);
  }
  for (const auto& [operand, attribute] :
       {std::pair{Operand::kA, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER},
        {Operand::kB, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER},
        {Operand::kC, CUBLASLT_MATMUL_DESC_C_SCALE_POINTER},
        {Operand::kD, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER}}) {
    if (!MatrixOf(matmul_, operand).scaled()) continue;
    RETURN_IF_ERROR(
        Set(attribute, buffers.tensors[operand <= Operand::kB ? kOperandScale : kUnitScale]));
  }
  return absl::OkStatus();
}

absl::Status Descriptors::Bind(const Buffers& buffers) {
  const EpilogueParts parts = PartsOf(matmul_.epilogue());
  if (parts.bias || parts.bias_gradient) {
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_BIAS_POINTER,
                        buffers.tensors[parts.bias ? kBias : kBiasGradient]));
  }
  if (parts.aux) {
    const int64_t ld = AuxLeadingDimension(matmul_);
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
                        buffers.tensors[parts.backward ? kAuxInput : kAux]));
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, ld));
    RETURN_IF_ERROR(Set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE,
                        matmul_.batch() > 1 ? ld * matmul_.n() : 0));
  }
  return BindScales(buffers);
}

absl::Status Descriptors::BindPlaceholders() {
  return Bind(Placeholders(matmul_.alignment_bytes()));
}

absl::Status Descriptors::Launch(cublasLtHandle_t handle, const cublasLtMatmulAlgo_t& algo,
                                 const Buffers& buffers, cudaStream_t stream) const {
  const Scalars scalars(matmul_, buffers);
  // With beta 0, frameworks pass D for C. cuBLASLt allows that only if their layouts are equal.
  void* unread_c = c_is_like_d_ ? buffers.tensors[kOut] : nullptr;
  return Check(cublasLtMatmul(handle, operation(), scalars.alpha(), buffers.tensors[kLhs], a(),
                              buffers.tensors[kRhs], b(), scalars.beta(),
                              matmul_.accumulate() ? buffers.tensors[kSide] : unread_c, c(),
                              buffers.tensors[kOut], d(), &algo, buffers.workspace,
                              buffers.workspace_bytes, stream),
               "cublasLtMatmul");
}

absl::StatusOr<Preference> Descriptors::MakePreference(uint64_t workspace_limit,
                                                       cublasLtMatmulSearch_t mode,
                                                       uint32_t reduction_mask) const {
  cublasLtMatmulPreference_t created = nullptr;
  RETURN_IF_ERROR(
      Check(cublasLtMatmulPreferenceCreate(&created), "cublasLtMatmulPreferenceCreate"));
  Preference preference(created);
  const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
    return Check(cublasLtMatmulPreferenceSetAttribute(created, attribute, &value, sizeof(value)),
                 "cublasLtMatmulPreferenceSetAttribute");
  };
  RETURN_IF_ERROR(set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, workspace_limit));
  RETURN_IF_ERROR(set(CUBLASLT_MATMUL_PREF_SEARCH_MODE, mode));
  RETURN_IF_ERROR(set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, reduction_mask));
  for (const auto attribute :
       {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
        CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
    RETURN_IF_ERROR(set(attribute, static_cast<uint32_t>(matmul_.alignment_bytes())));
  }
  return preference;
}

}  // namespace autotune::cublaslt
