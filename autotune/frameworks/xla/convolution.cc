#include "autotune/operations/convolution/convolution.h"

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/translate.h"
#include "autotune/problem/limits.h"

namespace autotune::xla {
namespace {

using Conv = v1::Convolution;

// A tensor with its dimensions in this project's order, and its channels undivided.
struct Labelled {
  Conv::Tensor tensor;
  std::vector<int64_t> sizes;
  int64_t vector_width = 1;
};

// `leading` has the letters of dimensions 0 and 1.
absl::StatusOr<Labelled> Label(const Shape& shape, absl::string_view labels,
                               absl::string_view leading) {
  const bool vectorised = absl::StrContains(labels, '?');
  const size_t rank = labels.size() - (vectorised ? 1 : 0);
  const std::string letters =
      absl::StrCat(leading, "012").substr(0, rank) + (vectorised ? "?" : "");
  if (rank < 3 || labels.size() != shape.sizes.size() ||
      !std::ranges::is_permutation(labels, letters)) {
    return Invalid("the labels ", Quoted(labels), " do not fit ", shape.ToString(),
                   " with 1 to 3 spatial dimensions");
  }
  Labelled result{.sizes = std::vector<int64_t>(rank)};
  ASSIGN_OR_RETURN(const v1::DataType type, TypeOf(shape));
  result.tensor.set_type(type);
  for (const int64_t dim : shape.minor_to_major) {
    RETURN_IF_ERROR(CheckSize("a dimension", shape.sizes[dim]));
    if (labels[dim] == '?') {
      if (dim != shape.minor_to_major[0] || shape.sizes[dim] > 32)
        return CannotTune("its vectors are not cuDNN's");
      result.vector_width = shape.sizes[dim];
      continue;
    }
    const size_t ours = letters.find(labels[dim]);
    result.tensor.add_minor_to_major(static_cast<int32_t>(ours));
    result.sizes[ours] = shape.sizes[dim];
  }
  result.sizes[1] *= result.vector_width;
  return result;
}

// "{size=3x3 stride=2x2 pad=1_1x0_1}"
absl::Status ReadWindow(absl::string_view text, Conv& conv) {
  for (const absl::string_view field :
       absl::StrSplit(text, absl::ByAnyChar("{} \t\n"), absl::SkipEmpty())) {
    const std::pair<std::string, absl::string_view> parts = absl::StrSplit(field, '=');
    const std::string& name = parts.first;
    std::vector<int64_t> values;
    for (const absl::string_view number : absl::StrSplit(parts.second, absl::ByAnyChar("x_"))) {
      if (!absl::SimpleAtoi(number, &values.emplace_back()))
        return Invalid("cannot read the window's ", Quoted(field));
    }
    if (std::ssize(values) != conv.spatial_size() * (name == "pad" ? 2 : 1)) {
      return Invalid("the window's ", Quoted(field), " does not fit ", conv.spatial_size(),
                     " spatial dimensions");
    }
    for (int i = 0; i < conv.spatial_size(); ++i) {
      Conv::Dimension& dim = *conv.mutable_spatial(i);
      if (name == "size") {
        if (values[i] != dim.window()) return Invalid("the window's size is not the filter's");
      } else if (name == "stride") {
        dim.set_stride(values[i]);
      } else if (name == "rhs_dilate") {
        dim.set_dilation(values[i]);
      } else if (name == "pad") {
        dim.set_pad_low(values[2 * i]);
        dim.set_pad_high(values[2 * i + 1]);
      } else if (name == "rhs_reversal" && values[i] == values[0]) {
        conv.set_window_reversal(values[0] != 0);
      } else if (name != "lhs_dilate" || values[i] != 1) {
        return CannotTune("cuDNN has no ", Quoted(field));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ReadFusion(const Call& call, const Config& config, Conv& conv) {
  struct Mode {
    const char* name;
    const char* number;
    Conv::Activation activation;
  };
  constexpr auto kModes = std::to_array<Mode>({{"kNone", "0", Conv::NONE},
                                               {"kSigmoid", "1", Conv::SIGMOID},
                                               {"kRelu", "2", Conv::RELU},
                                               {"kRelu6", "3", Conv::RELU6},
                                               {"kTanh", "5", Conv::TANH},
                                               {"kElu", "7", Conv::ELU},
                                               {"kLeakyRelu", "8", Conv::LEAKY_RELU},
                                               {"kGeluExact", "9", Conv::GELU}});
  if (!config.has_fusion)
    return Invalid("backend_config, which has its activation and its scales, is missing");
  const auto* mode = std::ranges::find_if(kModes, [&](const Mode& m) {
    return config.activation == m.name || config.activation == m.number;
  });
  if (mode == kModes.end()) return CannotTune("its activation is ", Quoted(config.activation));
  if (call.operands.size() < (config.side_scale != 0 ? 4 : 3))
    return Invalid("its bias or side input is missing");
  ASSIGN_OR_RETURN(const v1::DataType bias, TypeOf(call.operands[2]));
  if (bias != (conv.input().type() == v1::S8 ? v1::F32 : conv.input().type())) {
    return CannotTune("its bias is ", call.operands[2].type, " beside ", call.operands[0].type,
                      " data");
  }
  Conv::Fusion& fusion = *conv.mutable_fusion();
  fusion.set_activation(mode->activation);
  fusion.set_result_scale(config.result_scale);
  fusion.set_side_scale(config.side_scale);
  fusion.set_leaky_slope(config.leaky_slope);
  return absl::OkStatus();
}

absl::StatusOr<int64_t> CountOf(const Call& call, const char* attribute) {
  int64_t count = 1;
  if (call.Attribute(attribute).empty() || absl::SimpleAtoi(call.Attribute(attribute), &count))
    return count;
  return Invalid(attribute, " is no number");
}

}  // namespace

absl::StatusOr<Problem> ConvolutionOf(const Call& call, const Config& config) {
  static const std::map<std::string, Conv::Direction> kDirections = {
      {"__cudnn$convForward", Conv::FORWARD},
      {"__cudnn$convBiasActivationForward", Conv::FORWARD},
      {"__cudnn$convBackwardInput", Conv::BACKWARD_INPUT},
      {"__cudnn$convBackwardFilter", Conv::BACKWARD_FILTER}};
  if (call.target == "__cudnn$convForwardGraph")
    return CannotTune(call.target, " is an FP8 graph convolution");
  if (!kDirections.contains(call.target))
    return CannotTune(Printable(call.target), " is no convolution");
  if (config.reordered_filter) return CannotTune("its int8 filter is reordered");
  ASSIGN_OR_RETURN(const int64_t batch_groups, CountOf(call, "batch_group_count"));
  if (batch_groups != 1) return CannotTune("cuDNN has no batch groups");

  // The labels and the window describe the forward convolution, whatever the direction.
  const Conv::Direction direction = kDirections.at(call.target);
  std::array<const Shape*, 3> shapes = {call.operands.data(), &call.operands[1],
                                        call.results.data()};
  if (direction != Conv::FORWARD)
    std::swap(shapes[direction == Conv::BACKWARD_INPUT ? 0 : 1], shapes[2]);
  const std::vector<absl::string_view> labels =
      absl::StrSplit(call.Attribute("dim_labels"), absl::ByAnyChar("_->"), absl::SkipEmpty());
  if (labels.size() != 3) return Invalid("dim_labels is missing, or not like b01f_o01i->b01f");
  ASSIGN_OR_RETURN(const Labelled x, Label(*shapes[0], labels[0], "bf"));
  ASSIGN_OR_RETURN(const Labelled w, Label(*shapes[1], labels[1], "oi"));
  ASSIGN_OR_RETURN(const Labelled y, Label(*shapes[2], labels[2], "bf"));
  if (w.sizes.size() != x.sizes.size() || y.sizes.size() != x.sizes.size())
    return Invalid("its tensors differ in rank");
  if (w.vector_width != x.vector_width || y.vector_width != x.vector_width) {
    return CannotTune("its tensors are not vectorised alike");
  }

  v1::Problem description;
  description.set_name(call.name);
  Conv& conv = *description.mutable_convolution();
  conv.set_direction(direction);
  conv.set_batch(x.sizes[0]);
  conv.set_input_channels(x.sizes[1]);
  conv.set_output_channels(w.sizes[0]);
  ASSIGN_OR_RETURN(const int64_t groups, CountOf(call, "feature_group_count"));
  conv.set_groups(groups);
  conv.set_vector_width(static_cast<int32_t>(x.vector_width));
  *conv.mutable_input() = x.tensor;
  *conv.mutable_filter() = w.tensor;
  *conv.mutable_output() = y.tensor;
  for (size_t dim = 2; dim < x.sizes.size(); ++dim) {
    Conv::Dimension& spatial = *conv.add_spatial();
    spatial.set_size(x.sizes[dim]);
    spatial.set_window(w.sizes[dim]);
  }
  RETURN_IF_ERROR(ReadWindow(call.Attribute("window"), conv));
  conv.set_allow_tf32(
      !absl::StrContains(absl::AsciiStrToLower(call.Attribute("operand_precision")), "highest"));
  if (absl::StrContains(call.target, "Bias")) RETURN_IF_ERROR(ReadFusion(call, config, conv));

  ASSIGN_OR_RETURN(Problem problem, Problem::Create(description));
  std::vector<int64_t> expected = OutputShape(problem.convolution()).sizes;
  expected.resize(y.sizes.size());
  expected[1] *= x.vector_width;
  if (expected != y.sizes || w.sizes[1] != x.sizes[1] / groups) {
    return Invalid("its window and groups do not take ", shapes[0]->ToString(), " and ",
                   shapes[1]->ToString(), " to ", shapes[2]->ToString());
  }
  return problem;
}

}  // namespace autotune::xla
