#include "client/run/translate.h"

#include <algorithm>
#include <utility>

#include "autotune/operations/convolution/convolution.h"
#include "autotune/problem/algorithm.h"
#include "client/preload/calls.h"

namespace autotune::run {
namespace {

// The preloaded library sends these enums as numbers.
static_assert(int{preload::kF16} == v1::F16 && int{preload::kC128} == v1::C128);
static_assert(int{preload::kBatchInvariance} == wire::LibraryCall::BATCH_INVARIANCE);

void SetTensor(const TensorShape& shape, wire::ConvolutionGraph::Tensor& tensor) {
  tensor.set_type(shape.type);
  tensor.mutable_sizes()->Assign(shape.sizes.begin(), shape.sizes.end());
  tensor.mutable_strides()->Assign(shape.strides.begin(), shape.strides.end());
}

// Dimensions of size 1 may go in any order that gives their strides, and the problem's canonical
// form settles on one.
void SetLayout(const wire::ConvolutionGraph::Tensor& tensor, v1::Convolution::Tensor& described) {
  std::vector<int32_t> order = ChannelsFirst(tensor.sizes_size());
  std::ranges::stable_sort(order, {}, [&](int32_t dim) {
    return std::pair(tensor.strides(dim), tensor.sizes(dim) > 1);
  });
  described.set_type(tensor.type());
  described.mutable_minor_to_major()->Assign(order.begin(), order.end());
}

}  // namespace

wire::ConvolutionGraph GraphOf(const v1::Convolution& conv) {
  wire::ConvolutionGraph graph;
  graph.set_direction(conv.direction());
  graph.set_compute_type(conv.compute_type());
  graph.set_window_reversal(conv.window_reversal());
  graph.set_alignment_bytes(conv.alignment_bytes());
  SetTensor(InputShape(conv), *graph.mutable_input());
  SetTensor(FilterShape(conv), *graph.mutable_filter());
  SetTensor(OutputShape(conv), *graph.mutable_output());
  *graph.mutable_spatial() = conv.spatial();
  for (v1::Convolution::Dimension& dim : *graph.mutable_spatial()) {
    dim.clear_size();
    dim.clear_window();
  }
  return graph;
}

std::optional<Problem> ProblemOf(const wire::ConvolutionGraph& graph, bool allow_tf32) {
  const int rank = graph.spatial_size() + 2;
  for (const auto* tensor : {&graph.input(), &graph.filter(), &graph.output()}) {
    if (rank < 3 || tensor->sizes_size() != rank || tensor->strides_size() != rank ||
        tensor->sizes(1) < 1)
      return std::nullopt;
  }
  v1::Problem description;
  v1::Convolution& conv = *description.mutable_convolution();
  conv.set_direction(graph.direction());
  conv.set_batch(graph.input().sizes(0));
  conv.set_input_channels(graph.input().sizes(1));
  conv.set_output_channels(graph.filter().sizes(0));
  conv.set_groups(graph.input().sizes(1) / graph.filter().sizes(1));
  *conv.mutable_spatial() = graph.spatial();
  for (int i = 2; i < rank; ++i) {
    conv.mutable_spatial(i - 2)->set_size(graph.input().sizes(i));
    conv.mutable_spatial(i - 2)->set_window(graph.filter().sizes(i));
  }
  SetLayout(graph.input(), *conv.mutable_input());
  SetLayout(graph.filter(), *conv.mutable_filter());
  SetLayout(graph.output(), *conv.mutable_output());
  conv.set_window_reversal(graph.window_reversal());
  conv.set_compute_type(graph.compute_type());
  conv.set_allow_tf32(allow_tf32);
  conv.set_alignment_bytes(graph.alignment_bytes());
  absl::StatusOr<Problem> problem = Problem::Create(description);
  // A problem's tensors are packed, and the graph's may not be.
  if (!problem.ok() ||
      GraphOf(problem->convolution()).SerializeAsString() != graph.SerializeAsString())
    return std::nullopt;
  return *std::move(problem);
}

std::optional<wire::LibraryReply::Offer> OfferOf(const v1::Offer& offer) {
  // A cublasLtMatmulAlgo_t has this many 32-bit words.
  constexpr int64_t kWords = 16;
  if (!offer.has_algorithm()) return std::nullopt;
  const v1::Convolution& conv = offer.problem().convolution();
  const bool f32 = conv.input().type() == v1::F32;
  const bool matmul = offer.problem().has_matmul();
  wire::LibraryReply::Offer made;
  made.set_id(static_cast<int32_t>(offer.algorithm().algo_id()));
  made.set_with_tf32(f32 && conv.allow_tf32());
  made.set_without_tf32(f32 && !conv.allow_tf32());
  for (const auto& [number, value] : KnobsOf(offer.algorithm())) {
    if (number < 0 || !std::in_range<int32_t>(number) || !std::in_range<int32_t>(value) ||
        (matmul && number >= kLtFirstWord + kWords))
      return std::nullopt;
    const bool is_word = matmul && number >= kLtFirstWord;
    wire::LibraryReply::Knob& knob = *made.add_knobs();
    knob.set_number(static_cast<int32_t>(is_word ? number - kLtFirstWord : number));
    knob.set_value(static_cast<int32_t>(value));
    if (matmul && !is_word) knob.set_bytes(static_cast<int32_t>(LtKnobBytes(number)));
  }
  return made;
}

}  // namespace autotune::run
