#include "autotune/onednn/versions.h"

#include <tuple>

namespace autotune::onednn {
namespace {

#if DNNL_VERSION_MAJOR >= 3
void AppendEltwise(dnnl::post_ops& ops, dnnl::algorithm algorithm, float alpha, float beta) {
  ops.append_eltwise(algorithm, alpha, beta);
}

template <typename Primitive, typename... Shape, typename... Hint>
typename Primitive::primitive_desc Describe(const dnnl::engine& engine,
                                            const dnnl::primitive_attr& attributes,
                                            const std::tuple<Shape...>& shape, const Hint&... hint) {
  return std::apply(
      [&](const Shape&... parts) {
        return typename Primitive::primitive_desc(engine, parts..., hint..., attributes, true);
      },
      shape);
}
#else
void AppendEltwise(dnnl::post_ops& ops, dnnl::algorithm algorithm, float alpha, float beta) {
  ops.append_eltwise(1, algorithm, alpha, beta);
}

template <typename Primitive, typename... Shape, typename... Hint>
typename Primitive::primitive_desc Describe(const dnnl::engine& engine,
                                            const dnnl::primitive_attr& attributes,
                                            const std::tuple<Shape...>& shape, const Hint&... hint) {
  return {std::make_from_tuple<typename Primitive::desc>(shape), attributes, engine, hint..., true};
}
#endif

dnnl::primitive_attr AttributesOf(const Recipe& recipe) {
  dnnl::post_ops ops;
  if (recipe.scale != 1) AppendEltwise(ops, dnnl::algorithm::eltwise_linear, recipe.scale, 0);
  if (recipe.bias_is_post_op) ops.append_binary(dnnl::algorithm::binary_add, recipe.bias);
  if (recipe.side_scale != 0) ops.append_sum(recipe.side_scale);
  if (recipe.activation != dnnl::algorithm::undef) {
    AppendEltwise(ops, recipe.activation, recipe.alpha, recipe.beta);
  }
  dnnl::primitive_attr attributes;
  attributes.set_post_ops(ops);
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

}  // namespace

dnnl::primitive_desc FirstImplementation(const dnnl::engine& engine, const Recipe& recipe,
                                         const std::array<dnnl::memory::desc, 3>& layouts,
                                         bool winograd) {
  const auto& [x, w, y] = layouts;
  const dnnl::primitive_attr attributes = AttributesOf(recipe);
  const dnnl::memory::desc bias = recipe.bias_is_post_op ? dnnl::memory::desc() : recipe.bias;
  if (recipe.kind == Kind::kMatmul) {
    return Describe<dnnl::matmul>(engine, attributes, std::tuple(x, w, bias, y));
  }
  const dnnl::algorithm algorithm =
      winograd ? dnnl::algorithm::convolution_winograd : dnnl::algorithm::convolution_direct;
  const std::tuple window(recipe.strides, recipe.gaps, recipe.pad_low, recipe.pad_high);
  const dnnl::prop_kind use = recipe.kind == Kind::kForward ? dnnl::prop_kind::forward_inference
                                                            : dnnl::prop_kind::forward_training;
  const auto forward = Describe<dnnl::convolution_forward>(
      engine, attributes, std::tuple_cat(std::tuple(use, algorithm, x, w, bias, y), window));
  if (recipe.kind == Kind::kForward || !forward) return forward;
  const auto shape = std::tuple_cat(std::tuple(algorithm, x, w, y), window);
  if (recipe.kind == Kind::kBackwardInput) {
    return Describe<dnnl::convolution_backward_data>(engine, attributes, shape, forward);
  }
  return Describe<dnnl::convolution_backward_weights>(engine, attributes, shape, forward);
}

int BiasArgument(const Recipe& recipe) {
  return recipe.bias_is_post_op ? DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1 : DNNL_ARG_BIAS;
}

}  // namespace autotune::onednn
