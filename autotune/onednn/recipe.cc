#include "autotune/onednn/recipe.h"

#include <map>

#include "autotune/base/status.h"
#include "autotune/operations/convolution/convolution.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/data_type.h"
#include "autotuned/buffers.h"

namespace autotune::onednn {
namespace {

using Conv = v1::Convolution;
using Dims = dnnl::memory::dims;
using Type = dnnl::memory::data_type;

Type TypeOf(v1::DataType type) {
  const std::map<v1::DataType, Type> types = {{v1::F16, Type::f16},
                                              {v1::BF16, Type::bf16},
                                              {v1::F32, Type::f32},
                                              {v1::S8, Type::s8},
                                              {v1::S32, Type::s32}};
  return types.contains(type) ? types.at(type) : Type::undef;
}

absl::Status CheckTypes(v1::DataType input, v1::DataType compute) {
  if (TypeOf(input) == Type::undef) return CannotRun("oneDNN offers no ", TypeName(input), " here");
  if (compute == v1::F16) return CannotRun("oneDNN does not accumulate in f16");
  return absl::OkStatus();
}

Argument MakeArgument(int id, Slot slot, const TensorShape& shape) {
  return {id,
          slot,
          {shape.sizes, TypeOf(shape.type), shape.strides},
          {shape.sizes, TypeOf(shape.type), dnnl::memory::format_tag::any}};
}

// oneDNN gives the groups a dimension of their own.
TensorShape GroupedFilter(const Conv& conv) {
  TensorShape shape = FilterShape(conv);
  if (conv.groups() == 1) return shape;
  shape.sizes[0] /= conv.groups();
  shape.strides.insert(shape.strides.begin(), shape.sizes[0] * shape.strides[0]);
  shape.sizes.insert(shape.sizes.begin(), conv.groups());
  return shape;
}

void AddFusion(const Conv& conv, Recipe& recipe) {
  const Conv::Fusion& fusion = conv.fusion();
  recipe.scale = static_cast<float>(fusion.result_scale());
  recipe.side_scale = static_cast<float>(fusion.side_scale());
  if (fusion.side_scale() != 0) recipe.side = recipe.arguments[Recipe::kResult].as_given;

  TensorShape bias = BiasShape(conv);
  recipe.bias_is_post_op = recipe.scale != 1;
  if (!recipe.bias_is_post_op) bias = {bias.type, {conv.output_channels()}, {1}};
  recipe.bias = {bias.sizes, TypeOf(bias.type), bias.strides};

  using enum dnnl::algorithm;
  // The table is in the order of Conv::Activation.
  constexpr std::array kActivations = {undef,        eltwise_relu,    eltwise_clip,
                                       eltwise_relu, eltwise_elu,     eltwise_logistic,
                                       eltwise_tanh, eltwise_gelu_erf};
  recipe.activation = kActivations.at(fusion.activation());
  recipe.alpha = fusion.activation() == Conv::ELU ? 1 : static_cast<float>(fusion.leaky_slope());
  recipe.beta = fusion.activation() == Conv::RELU6 ? 6 : 0;
}

absl::StatusOr<Recipe> ForConvolution(const Conv& conv) {
  RETURN_IF_ERROR(CheckTypes(conv.input().type(), conv.compute_type()));
  if (conv.window_reversal()) return CannotRun("oneDNN has no window reversal");
  if (conv.vector_width() > 1) return CannotRun("the vectorised int8 layouts are cuDNN's");

  const TensorShape x = InputShape(conv);
  const TensorShape w = GroupedFilter(conv);
  const TensorShape y = OutputShape(conv);
  Recipe recipe{static_cast<Kind>(conv.direction())};
  if (recipe.kind == Kind::kForward) {
    recipe.arguments = {MakeArgument(DNNL_ARG_SRC, kLhs, x),
                        MakeArgument(DNNL_ARG_WEIGHTS, kRhs, w),
                        MakeArgument(DNNL_ARG_DST, kOut, y)};
  } else if (recipe.kind == Kind::kBackwardInput) {
    recipe.arguments = {MakeArgument(DNNL_ARG_DIFF_SRC, kOut, x),
                        MakeArgument(DNNL_ARG_WEIGHTS, kRhs, w),
                        MakeArgument(DNNL_ARG_DIFF_DST, kLhs, y)};
  } else {
    recipe.arguments = {MakeArgument(DNNL_ARG_SRC, kLhs, x),
                        MakeArgument(DNNL_ARG_DIFF_WEIGHTS, kOut, w),
                        MakeArgument(DNNL_ARG_DIFF_DST, kRhs, y)};
  }
  for (const Conv::Dimension& dim : conv.spatial()) {
    recipe.strides.push_back(dim.stride());
    recipe.gaps.push_back(dim.dilation() - 1);
    recipe.pad_low.push_back(dim.pad_low());
    recipe.pad_high.push_back(dim.pad_high());
  }
  if (conv.has_fusion()) AddFusion(conv, recipe);
  return recipe;
}

// oneDNN's fast matmuls want a row-major result, so for a column-major D it gets D' = B' x A'.
absl::StatusOr<Recipe> ForMatmul(const v1::Matmul& matmul) {
  RETURN_IF_ERROR(CheckTypes(matmul.a().type(), matmul.compute_type()));
  const EpilogueParts parts = PartsOf(matmul.epilogue());
  if (parts.aux) return CannotRun("oneDNN has no auxiliary outputs");
  if (parts.bias_gradient || matmul.amax() || matmul.device_scalars())
    return CannotRun("oneDNN has no bias gradient, amax or scalars in device memory");

  const bool swap = matmul.d().order() == v1::Matmul::COLUMN_MAJOR;
  const auto oriented = [&](TensorShape shape) {
    if (swap) {
      std::swap(shape.sizes[1], shape.sizes[2]);
      std::swap(shape.strides[1], shape.strides[2]);
    }
    if (matmul.batch() > 1) return shape;
    return TensorShape{
        shape.type, {shape.sizes[1], shape.sizes[2]}, {shape.strides[1], shape.strides[2]}};
  };
  const auto matrix = [&](Operand operand, int64_t rows, int64_t columns) {
    const MatrixShape shape = ShapeOf(matmul, operand);
    const int64_t span = std::max(rows * shape.row_stride, columns * shape.column_stride);
    const bool broadcast = shape.batch_stride == 0;
    return oriented(
        {shape.type,
         {broadcast ? 1 : matmul.batch(), rows, columns},
         {broadcast ? span : shape.batch_stride, shape.row_stride, shape.column_stride}});
  };
  const TensorShape a = matrix(Operand::kA, matmul.m(), matmul.k());
  const TensorShape b = matrix(Operand::kB, matmul.k(), matmul.n());
  const TensorShape d = matrix(Operand::kD, matmul.m(), matmul.n());
  if (matmul.batch() > 1 && a.sizes[0] == 1 && b.sizes[0] == 1) {
    return CannotRun("oneDNN cannot broadcast both operands");
  }
  Recipe recipe{Kind::kMatmul,
                {MakeArgument(DNNL_ARG_SRC, swap ? kRhs : kLhs, swap ? b : a),
                 MakeArgument(DNNL_ARG_WEIGHTS, swap ? kLhs : kRhs, swap ? a : b),
                 MakeArgument(DNNL_ARG_DST, kOut, d)}};
  if (matmul.accumulate()) {
    const TensorShape c = matrix(Operand::kC, matmul.m(), matmul.n());
    if (c.sizes != d.sizes) return CannotRun("oneDNN cannot broadcast C");
    recipe.side = {c.sizes, TypeOf(c.type), c.strides};
    recipe.side_scale = 1;
  }
  if (parts.bias) {
    const int64_t m = matmul.m();
    const TensorShape bias = oriented({matmul.bias_type(), {1, m, 1}, {m, 1, swap ? m : 1}});
    recipe.bias = {bias.sizes, TypeOf(bias.type), bias.strides};
  }
  if (parts.relu) recipe.activation = dnnl::algorithm::eltwise_relu;
  if (parts.gelu) recipe.activation = dnnl::algorithm::eltwise_gelu_tanh;
  return recipe;
}

}  // namespace

absl::StatusOr<Recipe> RecipeFor(const Problem& problem) {
  if (problem.is_convolution()) return ForConvolution(problem.convolution());
  if (problem.is_matmul()) return ForMatmul(problem.matmul());
  return CannotRun("oneDNN has no ", problem.operation().name());
}

}  // namespace autotune::onednn
