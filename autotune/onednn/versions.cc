#include "autotune/onednn/versions.h"

#include <tuple>

namespace autotune::onednn {
namespace {

template <typename Description, typename Body>
void Walk(Description implementation, const Body& visit) {
  for (int position = 0; implementation && visit(implementation, position); ++position) {
    if (!implementation.next_impl()) break;
  }
}

#if DNNL_VERSION_MAJOR >= 3
void AppendEltwise(dnnl::post_ops& ops, dnnl::algorithm algorithm, float alpha, float beta) {
  ops.append_eltwise(algorithm, alpha, beta);
}

template <typename Primitive, typename Body, typename... Shape, typename... Hint>
void Visit(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
           const std::tuple<Shape...>& shape, const Body& visit, const Hint&... hint) {
  const auto describe = [&](const Shape&... parts) {
    return typename Primitive::primitive_desc(engine, parts..., hint..., attributes, true);
  };
  Walk(std::apply(describe, shape), visit);
}
#else
void AppendEltwise(dnnl::post_ops& ops, dnnl::algorithm algorithm, float alpha, float beta) {
  ops.append_eltwise(1, algorithm, alpha, beta);
}

// The iterator keeps bare pointers to the operation and to the hint.
template <typename Primitive, typename Body, typename... Shape, typename... Hint>
void Visit(const dnnl::engine& engine, const dnnl::primitive_attr& attributes,
           const std::tuple<Shape...>& shape, const Body& visit, const Hint&... hint) {
  const auto operation = std::make_from_tuple<typename Primitive::desc>(shape);
  Walk(typename Primitive::primitive_desc(operation, attributes, engine, hint..., true), visit);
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

void ForEachImplementation(const dnnl::engine& engine, const Recipe& recipe,
                           const std::array<dnnl::memory::desc, 3>& layouts, bool winograd,
                           const Visitor& visit) {
  const auto& [x, w, y] = layouts;
  const dnnl::primitive_attr attributes = AttributesOf(recipe);
  const dnnl::memory::desc bias = recipe.bias_is_post_op ? dnnl::memory::desc() : recipe.bias;
  if (recipe.kind == Kind::kMatmul)
    return Visit<dnnl::matmul>(engine, attributes, std::tuple(x, w, bias, y), visit);

  const dnnl::algorithm algorithm =
      winograd ? dnnl::algorithm::convolution_winograd : dnnl::algorithm::convolution_direct;
  const std::tuple window(recipe.strides, recipe.gaps, recipe.pad_low, recipe.pad_high);
  const dnnl::prop_kind use = recipe.kind == Kind::kForward ? dnnl::prop_kind::forward_inference
                                                            : dnnl::prop_kind::forward_training;
  const auto forward = std::tuple_cat(std::tuple(use, algorithm, x, w, bias, y), window);
  if (recipe.kind == Kind::kForward)
    return Visit<dnnl::convolution_forward>(engine, attributes, forward, visit);

  const auto backward = std::tuple_cat(std::tuple(algorithm, x, w, y), window);
  Visit<dnnl::convolution_forward>(
      engine, attributes, forward, [&](const auto& hint, int /*position*/) {
        if (recipe.kind == Kind::kBackwardInput) {
          Visit<dnnl::convolution_backward_data>(engine, attributes, backward, visit, hint);
        } else {
          Visit<dnnl::convolution_backward_weights>(engine, attributes, backward, visit, hint);
        }
        return false;
      });
}

int BiasArgument(const Recipe& recipe) {
  return recipe.bias_is_post_op ? DNNL_ARG_ATTR_MULTIPLE_POST_OP(1) | DNNL_ARG_SRC_1
                                : DNNL_ARG_BIAS;
}

}  // namespace autotune::onednn
