// Describes a problem in oneDNN's terms, the same for every oneDNN version.
#ifndef AUTOTUNE_ONEDNN_RECIPE_H_
#define AUTOTUNE_ONEDNN_RECIPE_H_

#include <array>
#include <cstdint>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "oneapi/dnnl/dnnl.hpp"

namespace autotune::onednn {

enum class Kind : uint8_t { kForward, kBackwardInput, kBackwardFilter, kMatmul };

// An Argument is one of the two operands, or the result.
struct Argument {
  // The id is DNNL_ARG_SRC or the like.
  int id;
  int slot;
  dnnl::memory::desc as_given;
  // This has the same sizes, in whichever layout an implementation likes.
  dnnl::memory::desc any_layout;
};

struct Recipe {
  static constexpr int kData = 0;
  static constexpr int kWeights = 1;
  static constexpr int kResult = 2;

  Kind kind;
  // The arguments are in the roles of a forward pass: source, weights, destination.
  std::array<Argument, 3> arguments;
  dnnl::memory::dims strides, gaps, pad_low, pad_high;

  // The bias is empty if there is none. oneDNN 2 scales its own bias along with the sum, so beside
  // a scale the bias is a post-op.
  dnnl::memory::desc bias;
  bool bias_is_post_op = false;
  float scale = 1;
  // The side input is copied into the result, and a sum post-op adds to it.
  dnnl::memory::desc side;
  float side_scale = 0;
  dnnl::algorithm activation = dnnl::algorithm::undef;
  float alpha = 0;
  float beta = 0;
};

// UNIMPLEMENTED says what oneDNN lacks. oneDNN's own errors are thrown.
absl::StatusOr<Recipe> RecipeFor(const Problem& problem);

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_RECIPE_H_
