// Matmuls as a row of the table of operations.
#include "autotune/base/status.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/verify/contraction.h"

namespace autotune {
namespace verify {
namespace {

// The dimensions are the batch, the row and the column of op(X).
Tensor MatrixTensor(const v1::Matmul& matmul, Operand operand, int64_t rows, int64_t columns) {
  const MatrixShape shape = ShapeOf(matmul, operand);
  return {{.type = ScalarOf(shape.type),
           .sizes = {shape.batch_stride == 0 ? 1 : matmul.batch(), rows, columns, 1, 1, 1},
           .strides = {shape.batch_stride, shape.row_stride, shape.column_stride}},
          shape.elements};
}

Contraction OfMatmul(const v1::Matmul& matmul) {
  Contraction result;
  const int64_t m = matmul.m();
  const int64_t n = matmul.n();
  result.tensors[kLhs] = MatrixTensor(matmul, Operand::kA, m, matmul.k());
  result.tensors[kRhs] = Transposed(MatrixTensor(matmul, Operand::kB, matmul.k(), n));
  result.tensors[kOut] = MatrixTensor(matmul, Operand::kD, m, n);
  if (matmul.accumulate()) {
    result.tensors[kSide] = MatrixTensor(matmul, Operand::kC, m, n);
    result.epilogue.side_scale = 1;
  }
  const EpilogueParts parts = PartsOf(matmul.epilogue());
  if (parts.bias) {
    result.tensors[kBias] = {
        {.type = ScalarOf(matmul.bias_type()), .sizes = {1, m, 1, 1, 1, 1}, .strides = {0, 1}}, m};
  }
  if (parts.bias_gradient) {
    const bool of_b = matmul.epilogue() == v1::Matmul::BGRADB;
    result.summed = parts.backward ? kOut : of_b ? kRhs : kLhs;
    const int64_t length = of_b ? n : m;
    result.tensors[kBiasGradient] = {
        {.type = ScalarOf(matmul.bias_type()), .sizes = {1, length, 1, 1, 1, 1}, .strides = {0, 1}},
        length};
  }
  if (matmul.amax()) result.tensors[kAmax] = {View{}, 1};
  if (matmul.device_scalars())
    result.tensors[kScalars] = {{.type = ScalarOf(matmul.scale_type())}, 1};
  if (parts.relu && !parts.backward) result.epilogue.activation = Activation::kRelu;
  if (parts.gelu && !parts.backward) result.epilogue.activation = Activation::kGeluTanh;
  if (parts.aux) {
    const int64_t ld = AuxLeadingDimension(matmul);
    result.tensors[parts.backward ? kAuxInput : kAux] = {
        {.type = parts.relu ? Scalar::kBit : ScalarOf(matmul.d().type()),
         .sizes = {matmul.batch(), m, n, 1, 1, 1},
         .strides = {ld * n, 1, ld}},
        ld * n * matmul.batch()};
  }
  if (matmul.row_wise_scales()) {
    result.tensors[kRowScales] = {{.sizes = {1, m, 1, 1, 1, 1}, .strides = {0, 1}}, m};
    result.tensors[kColumnScales] = {{.sizes = {1, 1, n, 1, 1, 1}, .strides = {0, 0, 1}}, n};
  } else if (matmul.a().scaled() || matmul.b().scaled()) {
    if (matmul.a().scaled()) result.epilogue.scale *= kOperandScaleValue;
    if (matmul.b().scaled()) result.epilogue.scale *= kOperandScaleValue;
    result.tensors[kOperandScale] = {View{}, 1};
  }
  if (matmul.c().scaled() || matmul.d().scaled()) result.tensors[kUnitScale] = {View{}, 1};
  result.compute = ScalarOf(matmul.compute_type());
  result.allow_tf32 = matmul.allow_tf32();
  result.alignment_bytes = matmul.alignment_bytes();
  return result;
}

}  // namespace
}  // namespace verify

namespace {

class MatmulRow : public Operation {
 public:
  std::string name() const override { return "matmul"; }
  std::vector<std::string> varieties() const override { return {"matmul"}; }
  std::vector<std::string> size_names() const override { return {"m", "n", "k", "batch"}; }

  absl::Status Canonicalize(const v1::Problem& description, v1::Problem& canonical) const override {
    ASSIGN_OR_RETURN(*canonical.mutable_matmul(),
                     description.has_matmul() ? CanonicalMatmul(description.matmul())
                                              : CanonicalMatmul(description.row_major_matmul()));
    return absl::OkStatus();
  }

  std::string Key(const v1::Problem& problem) const override { return MatmulKey(problem.matmul()); }
  std::string Summary(const v1::Problem& problem) const override {
    return MatmulSummary(problem.matmul());
  }
  double Flops(const v1::Problem& problem) const override { return MatmulFlops(problem.matmul()); }
  int64_t TensorBytes(const v1::Problem& problem) const override {
    return MatmulBytes(problem.matmul());
  }

  std::string Variety(const v1::Problem& /*problem*/) const override { return "matmul"; }
  v1::DataType InputType(const v1::Problem& problem) const override {
    return problem.matmul().a().type();
  }
  verify::Contraction AsContraction(const v1::Problem& problem) const override {
    return verify::OfMatmul(problem.matmul());
  }
};

}  // namespace

const Operation& MatmulOperation() {
  static const auto& row = *new MatmulRow();
  return row;
}

}  // namespace autotune
