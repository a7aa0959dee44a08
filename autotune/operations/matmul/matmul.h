// Matmuls: the canonical form, and what follows from it. Every function but the first two takes a
// canonical matmul.
#ifndef AUTOTUNE_OPERATIONS_MATMUL_MATMUL_H_
#define AUTOTUNE_OPERATIONS_MATMUL_MATMUL_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/problem.pb.h"

namespace autotune {

// A larger alignment is filed as this many bytes, which is also the default.
inline constexpr int64_t kMatmulAlignmentCap = 256;

// Validates and fills in every default. cuBLASLt checks almost nothing when a descriptor is made,
// and has run type mixes that it does not support, so the mixes are whitelisted here.
absl::StatusOr<v1::Matmul> CanonicalMatmul(v1::Matmul matmul);

// Row-major D = A x B is column-major D' = B' x A' on the same bytes.
absl::StatusOr<v1::Matmul> CanonicalMatmul(const v1::RowMajorMatmul& short_form);

enum class Operand : uint8_t { kA, kB, kC, kD };

struct MatrixShape {
  v1::DataType type;
  // The rows and columns are counted as stored, before any transpose.
  int64_t stored_rows;
  int64_t stored_columns;
  // The strides are those of op(X), in elements.
  int64_t row_stride;
  int64_t column_stride;
  int64_t batch_stride;
  // This count runs from the first element to the last, gaps included.
  int64_t elements;
};

const v1::Matmul::Matrix& MatrixOf(const v1::Matmul& matmul, Operand operand);
MatrixShape ShapeOf(const v1::Matmul& matmul, Operand operand);

struct EpilogueParts {
  bool bias;
  bool relu;
  bool gelu;
  // The epilogue has an auxiliary tensor, which a `backward` one reads and any other writes.
  bool aux;
  bool backward;
  bool bias_gradient;
};
EpilogueParts PartsOf(v1::Matmul::Epilogue epilogue);
// Converts an epilogue between the short form and the full one, where A and B change places.
v1::Matmul::Epilogue WithOperandsSwapped(v1::Matmul::Epilogue epilogue);

// Returns whether cublasGemmEx, or its strided batched form, can express the matmul.
bool IsClassicGemm(const v1::Matmul& matmul);

// The auxiliary output is column-major. The unit is bits for ReLU's mask, and elements for GELU.
int64_t AuxLeadingDimension(const v1::Matmul& matmul);

std::string MatmulKey(const v1::Matmul& matmul);
std::string MatmulSummary(const v1::Matmul& matmul);
double MatmulFlops(const v1::Matmul& matmul);
int64_t MatmulBytes(const v1::Matmul& matmul);

}  // namespace autotune

#endif  // AUTOTUNE_OPERATIONS_MATMUL_MATMUL_H_
