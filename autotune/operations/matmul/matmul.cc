#include "autotune/operations/matmul/matmul.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/ascii.h"
#include "autotune/base/status.h"
#include "autotune/problem/data_type.h"
#include "autotune/problem/limits.h"

namespace autotune {
namespace {

using Matrix = v1::Matmul::Matrix;

struct TypeMix {
  v1::DataType input, output, compute, scale;
};

// These mixes come from the cuBLAS manual's tables for cublasLtMatmul. fp8 has rules of its own.
constexpr auto kTypeMixes = std::to_array<TypeMix>({
    {v1::F16, v1::F16, v1::F16, v1::F16},
    {v1::F16, v1::F16, v1::F32, v1::F32},
    {v1::F16, v1::F32, v1::F32, v1::F32},
    {v1::BF16, v1::BF16, v1::F32, v1::F32},
    {v1::BF16, v1::F32, v1::F32, v1::F32},
    {v1::F32, v1::F32, v1::F32, v1::F32},
    {v1::F64, v1::F64, v1::F64, v1::F64},
    {v1::C64, v1::C64, v1::F32, v1::C64},
    {v1::C128, v1::C128, v1::F64, v1::C128},
    {v1::S8, v1::S32, v1::S32, v1::S32},
    {v1::S8, v1::S8, v1::S32, v1::F32},
    {v1::S8, v1::F32, v1::F32, v1::F32},
});

// Returns the scale type of a supported mix of types, or else DATA_TYPE_UNSPECIFIED.
v1::DataType ScaleTypeOf(v1::DataType a, v1::DataType b, v1::DataType c, v1::DataType d,
                         v1::DataType compute) {
  if (IsFp8(a) && IsFp8(b)) {
    const bool any_e5m2 = a == v1::F8E5M2 || b == v1::F8E5M2;
    const bool narrow_c = c == v1::F16 || c == v1::BF16;
    const bool narrow_d = narrow_c && (d == v1::F8E4M3 || (d == v1::F8E5M2 && any_e5m2));
    const bool offered = (a == v1::F8E4M3 || b == v1::F8E4M3) && compute == v1::F32 &&
                         (narrow_c || c == v1::F32) && (d == c || narrow_d);
    return offered ? v1::F32 : v1::DATA_TYPE_UNSPECIFIED;
  }
  for (const TypeMix& mix : kTypeMixes) {
    if (a == mix.input && b == a && d == mix.output && c == d && compute == mix.compute) {
      return mix.scale;
    }
  }
  return v1::DATA_TYPE_UNSPECIFIED;
}

absl::Status CanonicalizeTypes(v1::Matmul& matmul) {
  const v1::DataType a = TypeOr(matmul.a().type(), v1::F32);
  const v1::DataType b = TypeOr(matmul.b().type(), a);
  const v1::DataType widened = a == v1::S8 ? v1::S32 : a;
  const v1::DataType d = TypeOr(matmul.d().type(), IsFp8(a) ? v1::BF16 : widened);
  const v1::DataType c_beside_fp8 = matmul.bias_type() == v1::F16 ? v1::F16 : v1::BF16;
  const v1::DataType c = TypeOr(matmul.c().type(), IsFp8(d) ? c_beside_fp8 : d);
  const v1::DataType compute =
      TypeOr(matmul.compute_type(), d == v1::F32 ? v1::F32 : DefaultComputeType(a));
  const v1::DataType scale = ScaleTypeOf(a, b, c, d, compute);
  if (scale == v1::DATA_TYPE_UNSPECIFIED) {
    return Invalid("no matmul takes A ", TypeName(a), ", B ", TypeName(b), ", C ", TypeName(c),
                   " and D ", TypeName(d), " computed in ", TypeName(compute));
  }
  if (TypeOr(matmul.scale_type(), scale) != scale) {
    return Invalid("these types take scale_type ", TypeName(scale), ", not ",
                   TypeName(matmul.scale_type()));
  }
  const bool any_scaled =
      matmul.a().scaled() || matmul.b().scaled() || matmul.c().scaled() || matmul.d().scaled();
  if (!IsFp8(a) && (any_scaled || matmul.fast_accumulation())) {
    return Invalid("scale pointers and fast accumulation need fp8 operands");
  }
  if (matmul.amax() && !IsFp8(a)) return Invalid("an amax output needs fp8 operands");
  if (matmul.device_scalars() && IsComplex(a))
    return Invalid("complex scalars in device memory are not supported");
  if (matmul.device_scalars()) matmul.set_accumulate(true);
  matmul.mutable_a()->set_type(a);
  matmul.mutable_b()->set_type(b);
  matmul.mutable_c()->set_type(c);
  matmul.mutable_d()->set_type(d);
  matmul.set_compute_type(compute);
  matmul.set_scale_type(scale);
  matmul.set_allow_tf32(matmul.allow_tf32() && (a == v1::F32 || a == v1::C64));
  return absl::OkStatus();
}

absl::Status CanonicalizeRowWiseScales(v1::Matmul& matmul) {
  if (!matmul.row_wise_scales()) return absl::OkStatus();
  if (!IsFp8(matmul.a().type())) return Invalid("row-wise scales need fp8 operands");
  if (IsFp8(matmul.d().type()) || matmul.c().scaled() || matmul.d().scaled())
    return Invalid("with row-wise scales the result is f16, bf16 or f32, and has no scale");
  if (matmul.batch() > 1) return Invalid("row-wise scales take no batch");
  matmul.mutable_a()->set_scaled(true);
  matmul.mutable_b()->set_scaled(true);
  return absl::OkStatus();
}

absl::Status CanonicalizeEpilogue(v1::Matmul& matmul) {
  if (!v1::Matmul::Epilogue_IsValid(matmul.epilogue())) return Invalid("unknown epilogue");
  const v1::DataType a = matmul.a().type();
  const EpilogueParts parts = PartsOf(matmul.epilogue());
  if (matmul.epilogue() != v1::Matmul::NONE && (IsComplex(a) || a == v1::S8)) {
    return Invalid("a matmul in ", TypeName(a), " takes no epilogue");
  }
  if (matmul.d().order() == v1::Matmul::ROW_MAJOR &&
      (parts.aux || parts.bias_gradient || (parts.bias && (parts.relu || parts.gelu)))) {
    return Invalid("this epilogue needs a column-major D; swap A with B and m with n");
  }
  if (parts.aux && IsFp8(matmul.d().type())) {
    return Invalid("an auxiliary output beside an fp8 D is not supported");
  }
  if (parts.bias_gradient && (matmul.batch() > 1 || IsFp8(a)))
    return Invalid("a bias gradient takes no batch, and no fp8 operands");
  if (!parts.bias && !parts.bias_gradient) {
    matmul.clear_bias_type();
    return absl::OkStatus();
  }
  const v1::DataType beside_fp8 = matmul.c().type() == v1::F16 ? v1::F16 : v1::BF16;
  const v1::DataType bias = IsFp8(a) ? beside_fp8 : matmul.d().type();
  if (TypeOr(matmul.bias_type(), bias) != bias) {
    return Invalid("these types take bias_type ", TypeName(bias), ", not ",
                   TypeName(matmul.bias_type()));
  }
  matmul.set_bias_type(bias);
  return absl::OkStatus();
}

std::pair<int64_t, int64_t> StoredSizes(const v1::Matmul& matmul, Operand operand) {
  const int64_t rows = operand == Operand::kB ? matmul.k() : matmul.m();
  const int64_t columns = operand == Operand::kA ? matmul.k() : matmul.n();
  return MatrixOf(matmul, operand).transpose() ? std::pair{columns, rows}
                                               : std::pair{rows, columns};
}

absl::Status CanonicalizeMatrix(const v1::Matmul& matmul, Operand operand, const std::string& name,
                                Matrix& matrix) {
  if (!v1::Matmul::Order_IsValid(matrix.order())) return Invalid("unknown order of ", name);
  if (matrix.transpose() && operand >= Operand::kC) return Invalid(name, " cannot be transposed");
  auto [line, lines] = StoredSizes(matmul, operand);
  if (matrix.order() == v1::Matmul::ROW_MAJOR) std::swap(line, lines);

  if (!matrix.has_leading_dimension()) matrix.set_leading_dimension(line);
  const int64_t ld = matrix.leading_dimension();
  RETURN_IF_ERROR(CheckSize("ld" + name, ld, line));
  ASSIGN_OR_RETURN(const int64_t packed, CheckedProduct("matrix " + name, {ld, lines}));

  if (!matrix.has_batch_stride()) matrix.set_batch_stride(packed);
  RETURN_IF_ERROR(CheckSize("batch_stride_" + name, matrix.batch_stride(), 0));
  if (matmul.batch() == 1) {
    matrix.set_batch_stride(0);
    return absl::OkStatus();
  }
  const int64_t stride = matrix.batch_stride();
  RETURN_IF_ERROR(CheckedProduct("the batch of " + name, {stride, matmul.batch()}).status());
  const bool broadcast = stride == 0 && operand != Operand::kD;
  const bool consecutive = stride >= packed - ld + line;
  const bool interleaved = stride >= line && (matmul.batch() - 1) * stride + line <= ld;
  if (!broadcast && !consecutive && !interleaved) {
    return Invalid("batch_stride_", name, "=", stride, " makes the matrices overlap");
  }
  return absl::OkStatus();
}

// `names` are what the caller calls m, n, A and B, for messages.
absl::StatusOr<v1::Matmul> Canonicalize(v1::Matmul matmul, std::array<const char*, 4> names) {
  if (!matmul.has_batch()) matmul.set_batch(1);
  RETURN_IF_ERROR(CheckSize(names[0], matmul.m()));
  RETURN_IF_ERROR(CheckSize(names[1], matmul.n()));
  RETURN_IF_ERROR(CheckSize("k", matmul.k()));
  RETURN_IF_ERROR(CheckSize("batch", matmul.batch()));
  if (!matmul.has_c()) {
    Matrix& c = *matmul.mutable_c() = matmul.d();
    c.clear_type();
    c.clear_scaled();
  }
  RETURN_IF_ERROR(CanonicalizeTypes(matmul));
  RETURN_IF_ERROR(CanonicalizeRowWiseScales(matmul));
  RETURN_IF_ERROR(CanonicalizeEpilogue(matmul));
  RETURN_IF_ERROR(CanonicalizeMatrix(matmul, Operand::kA, names[2], *matmul.mutable_a()));
  RETURN_IF_ERROR(CanonicalizeMatrix(matmul, Operand::kB, names[3], *matmul.mutable_b()));
  RETURN_IF_ERROR(CanonicalizeMatrix(matmul, Operand::kD, "d", *matmul.mutable_d()));
  RETURN_IF_ERROR(CanonicalizeMatrix(matmul, Operand::kC, "c", *matmul.mutable_c()));
  ASSIGN_OR_RETURN(
      const int64_t alignment,
      CappedAlignment(matmul.has_alignment_bytes() ? matmul.alignment_bytes() : kMatmulAlignmentCap,
                      TypeBytes(matmul.c().type()), kMatmulAlignmentCap));
  matmul.set_alignment_bytes(alignment);
  return matmul;
}

}  // namespace

absl::StatusOr<v1::Matmul> CanonicalMatmul(v1::Matmul matmul) {
  return Canonicalize(std::move(matmul), {"m", "n", "a", "b"});
}

absl::StatusOr<v1::Matmul> CanonicalMatmul(const v1::RowMajorMatmul& short_form) {
  v1::Matmul matmul;
  matmul.set_m(short_form.n());
  matmul.set_n(short_form.m());
  matmul.set_k(short_form.k());
  if (short_form.has_batch()) matmul.set_batch(short_form.batch());

  Matrix& a = *matmul.mutable_a();
  a.set_type(TypeOr(short_form.b_type(), short_form.type()));
  a.set_transpose(short_form.transpose_b());
  a.set_scaled(IsFp8(a.type()));
  if (short_form.has_ldb()) a.set_leading_dimension(short_form.ldb());
  if (short_form.has_batch_stride_b()) a.set_batch_stride(short_form.batch_stride_b());

  Matrix& b = *matmul.mutable_b();
  b.set_type(TypeOr(short_form.type(), v1::F32));
  b.set_transpose(short_form.transpose_a());
  b.set_scaled(IsFp8(b.type()));
  if (short_form.has_lda()) b.set_leading_dimension(short_form.lda());
  if (short_form.has_batch_stride_a()) b.set_batch_stride(short_form.batch_stride_a());

  Matrix& d = *matmul.mutable_d();
  d.set_type(short_form.output_type());
  d.set_scaled(IsFp8(d.type()));
  if (short_form.has_ldd()) d.set_leading_dimension(short_form.ldd());
  if (short_form.has_batch_stride_d()) d.set_batch_stride(short_form.batch_stride_d());

  matmul.set_compute_type(short_form.compute_type());
  matmul.set_accumulate(short_form.accumulate());
  matmul.set_epilogue(WithOperandsSwapped(short_form.epilogue()));
  matmul.set_bias_type(short_form.bias_type());
  matmul.set_allow_tf32(short_form.allow_tf32());
  matmul.set_fast_accumulation(short_form.fast_accumulation());
  matmul.set_row_wise_scales(short_form.row_wise_scales());
  matmul.set_device_scalars(short_form.device_scalars());
  matmul.set_amax(short_form.amax());
  if (short_form.has_alignment_bytes()) matmul.set_alignment_bytes(short_form.alignment_bytes());
  return Canonicalize(std::move(matmul), {"n", "m", "b", "a"});
}

const Matrix& MatrixOf(const v1::Matmul& matmul, Operand operand) {
  return *std::array{&matmul.a(), &matmul.b(), &matmul.c(),
                     &matmul.d()}[static_cast<size_t>(operand)];
}

MatrixShape ShapeOf(const v1::Matmul& matmul, Operand operand) {
  const Matrix& matrix = MatrixOf(matmul, operand);
  const auto [rows, columns] = StoredSizes(matmul, operand);
  MatrixShape shape{matrix.type(),        rows, columns, 1, matrix.leading_dimension(),
                    matrix.batch_stride()};
  if (matrix.order() == v1::Matmul::ROW_MAJOR) std::swap(shape.row_stride, shape.column_stride);
  shape.elements = 1 + (rows - 1) * shape.row_stride + (columns - 1) * shape.column_stride +
                   (matmul.batch() - 1) * shape.batch_stride;
  if (matrix.transpose()) std::swap(shape.row_stride, shape.column_stride);
  return shape;
}

EpilogueParts PartsOf(v1::Matmul::Epilogue epilogue) {
  const std::string& name = v1::Matmul::Epilogue_Name(epilogue);
  const auto has = [&](const char* part) { return name.find(part) != std::string::npos; };
  const bool backward = name.starts_with('D');
  return {has("BIAS"), has("RELU"), has("GELU"), has("AUX") || backward, backward, has("BGRAD")};
}

v1::Matmul::Epilogue WithOperandsSwapped(v1::Matmul::Epilogue epilogue) {
  if (epilogue == v1::Matmul::BGRADA) return v1::Matmul::BGRADB;
  return epilogue == v1::Matmul::BGRADB ? v1::Matmul::BGRADA : epilogue;
}

bool IsClassicGemm(const v1::Matmul& matmul) {
  const Matrix& c = matmul.c();
  const Matrix& d = matmul.d();
  return matmul.epilogue() == v1::Matmul::NONE && !IsFp8(matmul.a().type()) &&
         c.leading_dimension() == d.leading_dimension() && c.batch_stride() == d.batch_stride() &&
         std::ranges::all_of(std::array{&matmul.a(), &matmul.b(), &c, &d}, [](const Matrix* each) {
           return each->order() == v1::Matmul::COLUMN_MAJOR;
         });
}

int64_t AuxLeadingDimension(const v1::Matmul& matmul) {
  return RoundUp(matmul.m(), PartsOf(matmul.epilogue()).relu ? 128 : 8);
}

// Stored results are filed under this text. A field added later must leave it unchanged at its
// default.
std::string MatmulKey(const v1::Matmul& matmul) {
  const auto matrix = [](const Matrix& m) {
    return absl::StrCat(TypeName(m.type()), m.order() == v1::Matmul::ROW_MAJOR ? ":row" : ":col",
                        m.transpose() ? ":t:" : ":n:", m.leading_dimension(), ":", m.batch_stride(),
                        m.scaled() ? ":scaled" : "");
  };
  std::string key = absl::StrCat(
      "matmul m=", matmul.m(), " n=", matmul.n(), " k=", matmul.k(), " batch=", matmul.batch(),
      " a=", matrix(matmul.a()), " b=", matrix(matmul.b()), " c=", matrix(matmul.c()),
      " d=", matrix(matmul.d()), " acc=", TypeName(matmul.compute_type()),
      " scale=", TypeName(matmul.scale_type()), " align=", matmul.alignment_bytes());
  if (matmul.accumulate()) key += " beta";
  if (matmul.allow_tf32()) key += " tf32";
  if (matmul.fast_accumulation()) key += " fast_accum";
  if (matmul.row_wise_scales()) key += " row_wise";
  if (matmul.device_scalars()) key += " device_scalars";
  if (matmul.amax()) key += " amax";
  if (matmul.epilogue() != v1::Matmul::NONE) {
    absl::StrAppend(
        &key, " epilogue=", absl::AsciiStrToLower(v1::Matmul::Epilogue_Name(matmul.epilogue())));
  }
  if (matmul.bias_type() != v1::DATA_TYPE_UNSPECIFIED) {
    absl::StrAppend(&key, " bias=", TypeName(matmul.bias_type()));
  }
  return key;
}

// The summary uses the row-major terms that people type.
std::string MatmulSummary(const v1::Matmul& matmul) {
  const bool swapped = matmul.d().order() == v1::Matmul::COLUMN_MAJOR;
  return absl::StrCat("matmul ", TypeName(matmul.a().type()), " ",
                      matmul.batch() > 1 ? absl::StrCat(matmul.batch(), " of ") : "",
                      swapped ? matmul.n() : matmul.m(), "x", swapped ? matmul.m() : matmul.n(),
                      "x", matmul.k());
}

double MatmulFlops(const v1::Matmul& matmul) {
  double flops = IsComplex(matmul.a().type()) ? 8 : 2;
  for (const int64_t size : {matmul.m(), matmul.n(), matmul.k(), matmul.batch()}) {
    flops *= static_cast<double>(size);
  }
  return flops;
}

int64_t MatmulBytes(const v1::Matmul& matmul) {
  const auto bytes = [&](Operand operand) {
    const MatrixShape shape = ShapeOf(matmul, operand);
    return shape.elements * TypeBytes(shape.type);
  };
  const EpilogueParts parts = PartsOf(matmul.epilogue());
  return bytes(Operand::kA) + bytes(Operand::kB) + (matmul.accumulate() ? bytes(Operand::kC) : 0) +
         (parts.aux && parts.gelu ? 2 : 1) * bytes(Operand::kD);
}

}  // namespace autotune
