#include "tests/rehearsal/lt_matmul.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <vector>

#include "tests/rehearsal/elements.h"

namespace rehearsal {
namespace {

template <typename T>
T LayoutAttribute(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute) {
  return LtAttribute<T>(cublasLtMatrixLayoutGetAttribute, layout, attribute);
}

template <typename T>
T MatmulAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute) {
  return LtAttribute<T>(cublasLtMatmulDescGetAttribute, operation, attribute);
}

struct TypeRow {
  cublasComputeType_t compute;
  cudaDataType_t scale, input, output;
};

constexpr auto kTypeRows = std::to_array<TypeRow>({
    {CUBLAS_COMPUTE_16F, CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_32I, CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
    {CUBLAS_COMPUTE_32I, CUDA_R_32F, CUDA_R_8I, CUDA_R_8I},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},
    {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
    {CUBLAS_COMPUTE_32F_FAST_TF32, CUDA_C_32F, CUDA_C_32F, CUDA_C_32F},
    {CUBLAS_COMPUTE_64F, CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},
    {CUBLAS_COMPUTE_64F, CUDA_C_64F, CUDA_C_64F, CUDA_C_64F},
});

using Number = std::complex<double>;

Number LoadNumber(const void* data, int64_t index, cudaDataType_t type) {
  if (!IsComplex(type)) return Load(data, index, type);
  return {Load(data, 2 * index, type), Load(data, 2 * index + 1, type)};
}

// One matrix of a batch, as lines that each run along K.
struct Lines {
  Lines(const LtMatrix& matrix, const void* data, int64_t index, bool k_is_row, bool tf32) {
    length = k_is_row ? matrix.rows : matrix.columns;
    const bool complex = IsComplex(matrix.type);
    re.resize(matrix.rows * matrix.columns);
    im.resize(complex ? re.size() : 0);
    // A few columns at a time, so that neither side's cache lines are fetched twice.
    constexpr int64_t kColumns = 16;
    for (int64_t first = 0; first < matrix.columns; first += kColumns) {
      for (int64_t row = 0; row < matrix.rows; ++row) {
        for (int64_t column = first; column < std::min(first + kColumns, matrix.columns);
             ++column) {
          const int64_t from = matrix.Offset(index, row, column);
          const int64_t to = k_is_row ? column * length + row : row * length + column;
          const double value = Load(data, complex ? 2 * from : from, matrix.type);
          re[to] = tf32 ? RoundToTf32(value) : value;
          if (complex) im[to] = Load(data, 2 * from + 1, matrix.type);
        }
      }
    }
  }

  int64_t length;
  std::vector<double> re, im;
};

Number SumOf(const Lines& a, int64_t row, const Lines& b, int64_t column, int64_t begin,
             int64_t end) {
  const auto dot = [&](const std::vector<double>& left, const std::vector<double>& right) {
    return Dot(&left[row * a.length + begin], &right[column * b.length + begin], end - begin);
  };
  if (a.im.empty()) return dot(a.re, b.re);
  return {dot(a.re, b.re) - dot(a.im, b.im), dot(a.re, b.im) + dot(a.im, b.re)};
}

double Gelu(double x) {
  return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x)));
}

double ApplyEpilogue(const LtMatmul& matmul, int64_t index, int64_t row, int64_t column, double x) {
  if (matmul.Has(CUBLASLT_EPILOGUE_BIAS)) x += Load(matmul.bias, row, matmul.bias_type);
  const int64_t aux = index * matmul.aux_batch_stride + column * matmul.aux_ld + row;
  if (matmul.Has(CUBLASLT_EPILOGUE_DRELU))
    return (static_cast<uint8_t*>(matmul.aux)[aux / 8] >> aux % 8 & 1) != 0 ? x : 0;
  if (matmul.Has(CUBLASLT_EPILOGUE_DGELU)) {
    constexpr double kStep = 1e-5;
    const double input = Load(matmul.aux, aux, matmul.d.type);
    return x * (Gelu(input + kStep) - Gelu(input - kStep)) / (2 * kStep);
  }
  if (matmul.Has(CUBLASLT_EPILOGUE_RELU_AUX)) {
    uint8_t& byte = static_cast<uint8_t*>(matmul.aux)[aux / 8];
    byte = (byte & ~(1U << aux % 8)) | (x > 0 ? 1U << aux % 8 : 0);
  }
  if (matmul.Has(CUBLASLT_EPILOGUE_GELU_AUX)) Store(matmul.aux, aux, matmul.d.type, x);
  if (matmul.Has(CUBLASLT_EPILOGUE_RELU)) return std::max(x, 0.0);
  return matmul.Has(CUBLASLT_EPILOGUE_GELU) ? Gelu(x) : x;
}

std::vector<double> SumsOf(const Lines& lines) {
  std::vector<double> sums(lines.re.size() / lines.length);
  for (size_t i = 0; i < lines.re.size(); ++i) sums[i / lines.length] += lines.re[i];
  return sums;
}

}  // namespace

LtMatrix::LtMatrix(cublasLtMatrixLayout_t layout)
    : type(LayoutAttribute<cudaDataType_t>(layout, CUBLASLT_MATRIX_LAYOUT_TYPE)),
      row_major(LayoutAttribute<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_ORDER) ==
                CUBLASLT_ORDER_ROW),
      rows(LayoutAttribute<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_ROWS)),
      columns(LayoutAttribute<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_COLS)),
      ld(LayoutAttribute<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_LD)),
      batch(LayoutAttribute<int32_t>(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT)),
      batch_stride(LayoutAttribute<int64_t>(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET)) {}

Range LtMatrix::At(const void* data) const {
  return {data, (Offset(batch - 1, rows - 1, columns - 1) + 1) * BytesOf(type)};
}

LtMatmul::LtMatmul(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t a_layout,
                   cublasLtMatrixLayout_t b_layout, cublasLtMatrixLayout_t c_layout,
                   cublasLtMatrixLayout_t d_layout)
    : a(a_layout),
      b(b_layout),
      c(c_layout),
      d(d_layout),
      compute(MatmulAttribute<cublasComputeType_t>(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE)),
      scale_type(MatmulAttribute<cudaDataType_t>(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE)),
      bias_type(!IsFp8(a.type)         ? d.type
                : c.type == CUDA_R_16F ? CUDA_R_16F
                                       : CUDA_R_16BF),
      transpose_a(MatmulAttribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSA) != CUBLAS_OP_N),
      transpose_b(MatmulAttribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N),
      scalars_on_device(MatmulAttribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE) ==
                        CUBLASLT_POINTER_MODE_DEVICE),
      epilogue(MatmulAttribute<uint32_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE)),
      bias(MatmulAttribute<void*>(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER)),
      aux(MatmulAttribute<void*>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER)),
      amax(MatmulAttribute<float*>(operation, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER)),
      aux_ld(MatmulAttribute<int64_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD)),
      aux_batch_stride(
          MatmulAttribute<int64_t>(operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_BATCH_STRIDE)),
      scales{MatmulAttribute<const float*>(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER),
             MatmulAttribute<const float*>(operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER),
             MatmulAttribute<const float*>(operation, CUBLASLT_MATMUL_DESC_C_SCALE_POINTER),
             MatmulAttribute<const float*>(operation, CUBLASLT_MATMUL_DESC_D_SCALE_POINTER)} {
#if CUBLAS_VERSION >= 120900
  outer_scales = {MatmulAttribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_A_SCALE_MODE) ==
                      CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F,
                  MatmulAttribute<int32_t>(operation, CUBLASLT_MATMUL_DESC_B_SCALE_MODE) ==
                      CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F};
#endif
}

std::string LtMatmul::Contradiction() const {
  for (const LtMatrix* matrix : {&a, &b, &c, &d}) {
    if (matrix->ld < (matrix->row_major ? matrix->columns : matrix->rows)) {
      return "a leading dimension shorter than its line";
    }
    if (matrix->batch != d.batch) return "batch counts that differ";
  }
  if ((transpose_a ? a.columns : a.rows) != m() || (transpose_b ? b.rows : b.columns) != n() ||
      (transpose_b ? b.columns : b.rows) != k() || c.rows != m() || c.columns != n()) {
    return "matrices whose sizes do not fit together";
  }
  if (HasAux() && aux != nullptr && (aux_ld < m() || aux_ld % (AuxIsMask() ? 128 : 8) != 0)) {
    return "the leading dimension of the auxiliary output";
  }
  return "";
}

bool LtMatmul::Offered() const {
  const bool activates = Has(CUBLASLT_EPILOGUE_RELU) || Has(CUBLASLT_EPILOGUE_GELU);
  if (d.row_major && (HasAux() || (activates && Has(CUBLASLT_EPILOGUE_BIAS)))) return false;
  if (amax != nullptr && !IsFp8(a.type)) return false;
  if (HasBiasGradient() && (d.row_major || IsFp8(a.type))) return false;
  if (outer_scales[0] != outer_scales[1] ||
      (outer_scales[0] && (!IsFp8(a.type) || IsFp8(d.type) || scales[3] != nullptr))) {
    return false;
  }
  if (IsFp8(a.type) && IsFp8(b.type)) {
    const bool along_k = transpose_a != a.row_major && transpose_b == b.row_major;
    return along_k && compute == CUBLAS_COMPUTE_32F && scale_type == CUDA_R_32F &&
           (a.type == CUDA_R_8F_E4M3 || b.type == CUDA_R_8F_E4M3) &&
           (d.type == c.type || (IsFp8(d.type) && BytesOf(c.type) == 2)) && BytesOf(c.type) > 1;
  }
  if (epilogue != CUBLASLT_EPILOGUE_DEFAULT && (a.type == CUDA_R_8I || IsComplex(a.type))) {
    return false;
  }
  return a.type == b.type && c.type == d.type && std::ranges::any_of(kTypeRows, [&](TypeRow row) {
           return row.compute == compute && row.scale == scale_type && row.input == a.type &&
                  row.output == d.type;
         });
}

Range LtMatmul::BiasRange() const {
  return {bias, (Has(CUBLASLT_EPILOGUE_BGRADB) ? n() : m()) * BytesOf(bias_type)};
}

Range LtMatmul::ScaleRange(int operand) const {
  const int64_t count = operand > 1 || !outer_scales.at(operand) ? 1 : operand == 0 ? m() : n();
  return {scales.at(operand), count * 4};
}

Range LtMatmul::AuxRange() const {
  const int64_t elements = (d.batch - 1) * aux_batch_stride + (n() - 1) * aux_ld + m();
  return {aux, AuxIsMask() ? (elements + 7) / 8 : elements * BytesOf(d.type)};
}

void Multiply(const LtMatmul& matmul, const LtOperands& operands, const LtArithmetic& arithmetic) {
  const auto scale = [&](int operand, int64_t place = 0) {
    const float* values = matmul.scales[operand];
    return values == nullptr ? 1.0 : double{values[matmul.outer_scales[0] ? place : 0]};
  };
  const Number beta = Number(operands.beta[0], operands.beta[1]) * scale(2);
  const int64_t slice = (arithmetic.terms + arithmetic.splits - 1) / arithmetic.splits;
  const LtMatrix& d = matmul.d;
  std::vector<double> bias_gradient(d.rows);
  double amax = 0;
  for (int64_t index = 0; index < d.batch; ++index) {
    const Lines a(matmul.a, operands.a, index, matmul.transpose_a, arithmetic.tf32);
    const Lines b(matmul.b, operands.b, index, !matmul.transpose_b, arithmetic.tf32);
    for (int64_t flat = 0; flat < d.rows * d.columns; ++flat) {
      // The longer operand is read once.
      const int64_t row = d.rows > d.columns ? flat / d.columns : flat % d.rows;
      const int64_t column = d.rows > d.columns ? flat % d.columns : flat / d.rows;
      const Number alpha =
          Number(operands.alpha[0], operands.alpha[1]) * scale(0, row) * scale(1, column);
      Number sum = 0;
      for (int64_t begin = 0; begin < arithmetic.terms; begin += slice) {
        sum += alpha * SumOf(a, row, b, column, begin, std::min(begin + slice, arithmetic.terms));
        if (arithmetic.partial_sums_in_output_type) sum = RoundTo(d.type, sum.real());
      }
      if (beta != 0.0) {
        sum += beta * LoadNumber(operands.c, matmul.c.Offset(index, row, column), matmul.c.type);
      }
      const int64_t at = d.Offset(index, row, column);
      if (IsComplex(d.type)) {
        Store(operands.d, 2 * at, d.type, sum.real());
        Store(operands.d, 2 * at + 1, d.type, sum.imag());
      } else {
        const double value = ApplyEpilogue(matmul, index, row, column, sum.real());
        Store(operands.d, at, d.type, scale(3) * value);
        if (matmul.IsBackward()) bias_gradient[row] += value;
        amax = std::max(amax, std::fabs(value));
      }
    }
    if (matmul.Has(CUBLASLT_EPILOGUE_BGRADA)) bias_gradient = SumsOf(a);
    if (matmul.Has(CUBLASLT_EPILOGUE_BGRADB)) bias_gradient = SumsOf(b);
  }
  if (matmul.amax != nullptr) *matmul.amax = static_cast<float>(amax);
  for (int64_t i = 0; matmul.HasBiasGradient() && i < std::ssize(bias_gradient); ++i)
    Store(matmul.bias, i, matmul.bias_type, bias_gradient[i]);
}

}  // namespace rehearsal
