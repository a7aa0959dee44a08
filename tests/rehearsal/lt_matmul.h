// A call to cuBLASLt, read back from the real library's descriptors, and what it computes.
#ifndef AUTOTUNE_TESTS_REHEARSAL_LT_MATMUL_H_
#define AUTOTUNE_TESTS_REHEARSAL_LT_MATMUL_H_

#include <cublasLt.h>

#include <array>
#include <cstdint>
#include <string>

#include "tests/rehearsal/memory.h"

namespace rehearsal {

template <typename T, typename Descriptor, typename Attribute>
T LtAttribute(cublasStatus_t (*get)(Descriptor, Attribute, void*, size_t, size_t*),
              Descriptor descriptor, Attribute attribute) {
  T value{};  // NOLINT(bugprone-invalid-enum-default-initialization): `get` sets it.
  size_t written = 0;
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some attributes are pointers.
  get(descriptor, attribute, static_cast<void*>(&value), sizeof(value), &written);
  return value;
}

// Rows and columns are as stored, before any transpose.
struct LtMatrix {
  explicit LtMatrix(cublasLtMatrixLayout_t layout);

  int64_t Offset(int64_t index, int64_t row, int64_t column) const {
    return index * batch_stride + (row_major ? row * ld + column : column * ld + row);
  }
  Range At(const void* data) const;
  bool operator==(const LtMatrix&) const = default;

  cudaDataType_t type;
  bool row_major;
  int64_t rows, columns, ld, batch, batch_stride;
};

// D = epilogue(alpha * op(A) * op(B) + beta * C)
struct LtMatmul {
  LtMatmul(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout,
           cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout,
           cublasLtMatrixLayout_t d_layout);

  // Why the descriptors contradict each other; empty if they do not.
  std::string Contradiction() const;
  // Whether the manual's tables under cublasLtMatmul offer these types and layouts on Hopper.
  bool Offered() const;

  int64_t m() const { return d.rows; }
  int64_t n() const { return d.columns; }
  int64_t k() const { return transpose_a ? a.rows : a.columns; }
  bool Has(cublasLtEpilogue_t part) const { return (epilogue & part) == part; }
  bool HasAux() const { return (epilogue & 128) != 0; }
  // It reads the auxiliary tensor, and applies the activation's gradient.
  bool IsBackward() const { return Has(CUBLASLT_EPILOGUE_DRELU) || Has(CUBLASLT_EPILOGUE_DGELU); }
  bool AuxIsMask() const { return Has(CUBLASLT_EPILOGUE_RELU) || Has(CUBLASLT_EPILOGUE_DRELU); }
  bool HasBiasGradient() const {
    return Has(CUBLASLT_EPILOGUE_BGRADA) || Has(CUBLASLT_EPILOGUE_BGRADB) ||
           Has(CUBLASLT_EPILOGUE_DRELU_BGRAD) || Has(CUBLASLT_EPILOGUE_DGELU_BGRAD);
  }
  Range BiasRange() const;
  Range AuxRange() const;
  Range ScaleRange(int operand) const;

  LtMatrix a, b, c, d;
  cublasComputeType_t compute;
  cudaDataType_t scale_type, bias_type;
  bool transpose_a, transpose_b;
  bool scalars_on_device;
  uint32_t epilogue;
  void* bias;
  void* aux;
  float* amax;
  int64_t aux_ld, aux_batch_stride;
  // Of A, B, C and D. Null is 1.
  std::array<const float*, 4> scales;
  // Whether A's is a vector of m scales, and whether B's is one of n.
  std::array<bool, 2> outer_scales{};
};

// The rest of one launch.
struct LtOperands {
  // Real and imaginary parts.
  std::array<double, 2> alpha, beta;
  const void *a, *b, *c;
  void* d;
};

// How a kernel rounds and divides its sums.
struct LtArithmetic {
  bool tf32 = false;
  int64_t splits = 1;
  bool partial_sums_in_output_type = false;
  // Fewer than k for a kernel that drops the end of K.
  int64_t terms;
};

void Multiply(const LtMatmul& matmul, const LtOperands& operands, const LtArithmetic& arithmetic);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_LT_MATMUL_H_
