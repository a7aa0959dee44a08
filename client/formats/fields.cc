#include "client/formats/fields.h"

#include <algorithm>
#include <array>
#include <functional>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/operations/convolution/convolution.h"
#include "autotune/problem/data_type.h"
#include "autotune/problem/spellings.h"
#include "client/formats/cells.h"

namespace autotune {
namespace {

using Conv = v1::Convolution;

constexpr auto kConvFields = std::to_array<FieldSpec>({
    {"name", "A name for people"},
    {"n", "Batch size"},
    {"c", "Input channels, over all groups"},
    {"k", "Output channels"},
    {"d", "Input depth, for 3-D"},
    {"h", "Input height"},
    {"w", "Input width; leave it out for 1-D"},
    {"t", "Window depth"},
    {"r", "Window height"},
    {"s", "Window width"},
    {"stride", "In every dimension"},
    {"stride_d", "In depth alone"},
    {"stride_h", "In height alone"},
    {"stride_w", "In width alone"},
    {"dilation", "In every dimension"},
    {"dilation_d", "In depth alone"},
    {"dilation_h", "In height alone"},
    {"dilation_w", "In width alone"},
    {"pad", "On both sides of every dimension"},
    {"pad_d", "In depth alone"},
    {"pad_h", "In height alone"},
    {"pad_w", "In width alone"},
    {"pad_d_high", "Padding after the input, where it differs"},
    {"pad_h_high", "The same in height"},
    {"pad_w_high", "The same in width"},
    {"groups", "Groups of channels; default 1"},
    {"direction", "forward, backward_input or backward_filter"},
    {"reversed", "Reverse the window", true},
    {"dtype", ""},
    {"filter_dtype", "Default: the input's"},
    {"output_dtype", "Of the result"},
    {"compute_dtype", "In which sums are kept"},
    {"layout", "Outermost first, such as nhwc"},
    {"filter_layout", "Such as oihw"},
    {"output_layout", "Default: the input's"},
    {"vector_width", "4 or 32, for int8"},
    {"bias", "Fuse a bias. The next four fields imply it", true},
    {"activation", "relu, relu6, leaky_relu, elu, sigmoid, tanh or gelu"},
    {"leaky_slope", "For leaky_relu; default 0.01"},
    {"result_scale", "Multiplies the convolution before the bias"},
    {"side_scale", "Add a side input, times this"},
    {"tf32", "Let f32 run as TF32", true},
    {"alignment", "Of every pointer, in bytes"},
});

constexpr auto kMatmulFields = std::to_array<FieldSpec>({
    {"name", "A name for people"},
    {"m", "Rows, in row-major D[m,n] = A[m,k] x B[k,n]"},
    {"n", "Columns of B and D"},
    {"k", "The length of each sum"},
    {"batch", "How many such matmuls; default 1"},
    {"trans_a", "A is stored [k,m]", true},
    {"trans_b", "B is stored [n,k]", true},
    {"dtype", ""},
    {"b_dtype", "Default: A's"},
    {"output_dtype", "Of the result"},
    {"compute_dtype", "In which sums are kept"},
    {"accumulate", "Add C: beta is not zero", true},
    {"epilogue", "bias, relu, gelu, a mix such as bias_gelu_aux, or a gradient such as bgrada"},
    {"bias_dtype", "Default: the result's"},
    {"lda", "A's row stride, in elements; default: packed"},
    {"ldb", "B's row stride"},
    {"ldd", "D's row stride"},
    {"batch_stride_a", "In elements; 0 broadcasts"},
    {"batch_stride_b", "The same for B"},
    {"batch_stride_d", "The same for D"},
    {"fast_accumulation", "For fp8", true},
    {"row_wise_scales", "For fp8: a scale for each row of A and each column of B", true},
    {"amax", "For fp8: also write the largest magnitude in the result", true},
    {"device_scalars", "Alpha and beta lie in device memory", true},
    {"tf32", "Let f32 run as TF32", true},
    {"alignment", "Of every pointer, in bytes"},
});

absl::StatusOr<int> ParseEnum(const google::protobuf::EnumDescriptor& type,
                              absl::string_view text) {
  if (const auto* value = type.FindValueByName(absl::AsciiStrToUpper(Normalized(text)))) {
    return value->number();
  }
  std::vector<std::string> names(type.value_count());
  for (int i = 0; i < type.value_count(); ++i)
    names[i] = absl::AsciiStrToLower(type.value(i)->name());
  const std::string near = Nearest(Normalized(text), names);
  return Invalid(Quoted(text), " is not one of ", absl::StrJoin(names, ", "),
                 near.empty() ? "" : "; did you mean " + near + "?");
}

absl::StatusOr<int> ParseDirection(absl::string_view text) {
  const std::string word = Normalized(text);
  const std::string own = OwnSpelling(word);
  return ParseEnum(*Conv::Direction_descriptor(), own == word ? text : own);
}

// nhwc and nchw stand for channels last and first at any rank.
absl::StatusOr<std::vector<int32_t>> ParseLayout(absl::string_view text, int rank) {
  const std::string name = absl::StrReplaceAll(
      OwnSpelling(Normalized(text)),
      {{"o", "n"}, {"k", "n"}, {"i", "c"}, {"t", "d"}, {"r", "h"}, {"s", "w"}, {"l", "w"}});
  if (name == "nhwc") return ChannelsLast(rank);
  if (name == "nchw") return ChannelsFirst(rank);
  std::string letters = rank == 5 ? "ncdhw" : "nchw";
  if (rank == 3) letters = name.find('h') != std::string::npos ? "nch" : "ncw";
  if (!std::ranges::is_permutation(name, letters)) {
    return Invalid("the layout ", Quoted(text), " is no permutation of ", letters);
  }
  std::vector<int32_t> layout;
  for (const char letter : name)
    layout.insert(layout.begin(), static_cast<int32_t>(letters.find(letter)));
  return layout;
}

// Reads fields into a proto, and keeps the first error.
class FieldReader {
 public:
  FieldReader(const Fields& fields, char decimal_mark)
      : fields_(fields), decimal_mark_(decimal_mark) {}

  bool Has(const std::string& name) const {
    const auto field = fields_.find(name);
    return field != fields_.end() && !field->second.empty();
  }

  template <typename Parse>
  auto Read(const std::string& name, const Parse& parse) {
    std::optional<typename decltype(parse(name))::value_type> result;
    if (!Has(name)) return result;
    if (auto value = parse(fields_.at(name)); value.ok()) {
      result = *std::move(value);
    } else {
      status_.Update(At(name, value.status()));
    }
    return result;
  }

  std::optional<int64_t> Integer(const std::string& name) {
    return Read(name, [&](absl::string_view text) { return ParseInteger(text, decimal_mark_); });
  }
  int64_t Required(const std::string& name) {
    if (!Has(name)) status_.Update(Invalid(name, " is missing"));
    return Integer(name).value_or(0);
  }
  std::optional<double> Real(const std::string& name) {
    return Read(name, [&](absl::string_view text) { return ParseReal(text, decimal_mark_); });
  }
  bool Switch(const std::string& name) { return Read(name, ParseBool).value_or(false); }
  v1::DataType Type(const std::string& name) {
    return Read(name, ParseType).value_or(v1::DATA_TYPE_UNSPECIFIED);
  }
  template <typename Enum>
  Enum Choice(const std::string& name) {
    const auto parse =
        std::bind_front(ParseEnum, std::cref(*google::protobuf::GetEnumDescriptor<Enum>()));
    return static_cast<Enum>(Read(name, parse).value_or(0));
  }

  void Fail(const absl::Status& status) { status_.Update(status); }
  const absl::Status& status() const { return status_; }

 private:
  const Fields& fields_;
  const char decimal_mark_;
  absl::Status status_;
};

void ReadSpatial(FieldReader& in, Conv& conv) {
  for (const auto& [axis, window] :
       {std::pair<std::string, std::string>{"d", "t"}, {"h", "r"}, {"w", "s"}}) {
    if (!in.Has(axis) && !in.Has(window)) continue;
    const auto own_or_shared = [&in, suffix = "_" + axis](const std::string& name,
                                                          int64_t fallback) {
      return in.Integer(name + suffix).value_or(in.Integer(name).value_or(fallback));
    };
    Conv::Dimension& dim = *conv.add_spatial();
    dim.set_size(in.Required(axis));
    dim.set_window(in.Required(window));
    dim.set_stride(own_or_shared("stride", 1));
    dim.set_dilation(own_or_shared("dilation", 1));
    dim.set_pad_low(own_or_shared("pad", 0));
    dim.set_pad_high(in.Integer("pad_" + axis + "_high").value_or(dim.pad_low()));
  }
  if (conv.spatial().empty()) in.Required("h");
}

void ReadFusion(FieldReader& in, Conv& conv) {
  Conv::Fusion fusion;
  fusion.set_activation(in.Choice<Conv::Activation>("activation"));
  fusion.set_result_scale(in.Real("result_scale").value_or(1));
  fusion.set_side_scale(in.Real("side_scale").value_or(0));
  fusion.set_leaky_slope(in.Real("leaky_slope").value_or(0.01));
  const bool bias = in.Switch("bias");
  if (!bias && fusion.activation() == Conv::NONE && fusion.result_scale() == 1 &&
      fusion.side_scale() == 0) {
    return;
  }
  if (!bias && in.Has("bias")) in.Fail(Invalid("a fused convolution always has a bias"));
  *conv.mutable_fusion() = fusion;
}

void ReadConvolution(FieldReader& in, Conv& conv) {
  conv.set_batch(in.Required("n"));
  conv.set_input_channels(in.Required("c"));
  conv.set_output_channels(in.Required("k"));
  ReadSpatial(in, conv);
  if (const auto groups = in.Integer("groups")) conv.set_groups(*groups);
  if (const auto direction = in.Read("direction", ParseDirection)) {
    conv.set_direction(static_cast<Conv::Direction>(*direction));
  }
  conv.set_window_reversal(in.Switch("reversed"));
  const auto parse_layout = [&](absl::string_view text) {
    return ParseLayout(text, conv.spatial_size() + 2);
  };
  for (const auto& [prefix, tensor] :
       {std::pair<std::string, Conv::Tensor*>{"", conv.mutable_input()},
        {"filter_", conv.mutable_filter()},
        {"output_", conv.mutable_output()}}) {
    tensor->set_type(in.Type(prefix + "dtype"));
    if (const auto layout = in.Read(prefix + "layout", parse_layout)) {
      tensor->mutable_minor_to_major()->Assign(layout->begin(), layout->end());
    }
  }
  conv.set_compute_type(in.Type("compute_dtype"));
  if (const auto width = in.Integer("vector_width")) {
    conv.set_vector_width(static_cast<int32_t>(std::clamp<int64_t>(*width, INT32_MIN, INT32_MAX)));
  }
  ReadFusion(in, conv);
  conv.set_allow_tf32(in.Switch("tf32"));
  if (const auto alignment = in.Integer("alignment")) conv.set_alignment_bytes(*alignment);
}

void ReadMatmul(FieldReader& in, v1::RowMajorMatmul& matmul) {
  using Short = v1::RowMajorMatmul;
  matmul.set_m(in.Required("m"));
  matmul.set_n(in.Required("n"));
  matmul.set_k(in.Required("k"));
  for (const auto& [name, set] : {std::pair{"batch", &Short::set_batch},
                                  {"lda", &Short::set_lda},
                                  {"ldb", &Short::set_ldb},
                                  {"ldd", &Short::set_ldd},
                                  {"batch_stride_a", &Short::set_batch_stride_a},
                                  {"batch_stride_b", &Short::set_batch_stride_b},
                                  {"batch_stride_d", &Short::set_batch_stride_d},
                                  {"alignment", &Short::set_alignment_bytes}}) {
    if (const auto value = in.Integer(name)) (matmul.*set)(*value);
  }
  matmul.set_transpose_a(in.Switch("trans_a"));
  matmul.set_transpose_b(in.Switch("trans_b"));
  matmul.set_type(in.Type("dtype"));
  matmul.set_b_type(in.Type("b_dtype"));
  matmul.set_output_type(in.Type("output_dtype"));
  matmul.set_compute_type(in.Type("compute_dtype"));
  matmul.set_bias_type(in.Type("bias_dtype"));
  matmul.set_accumulate(in.Switch("accumulate"));
  matmul.set_epilogue(in.Choice<v1::Matmul::Epilogue>("epilogue"));
  matmul.set_fast_accumulation(in.Switch("fast_accumulation"));
  matmul.set_row_wise_scales(in.Switch("row_wise_scales"));
  matmul.set_amax(in.Switch("amax"));
  matmul.set_device_scalars(in.Switch("device_scalars"));
  matmul.set_allow_tf32(in.Switch("tf32"));
}

absl::Status CompleteConvolution(Conv& conv, v1::DataType type, const Defaults& defaults) {
  conv.mutable_input()->set_type(TypeOr(conv.input().type(), type));
  if (defaults.conv_batch) conv.set_batch(*defaults.conv_batch);
  if (!conv.has_direction()) {
    ASSIGN_OR_RETURN(const int direction, ParseDirection(defaults.direction));
    conv.set_direction(static_cast<Conv::Direction>(direction));
  }
  const int dimensions = conv.spatial_size();
  // The vectorised layouts are channels first by nature.
  if (conv.input().minor_to_major().empty() && conv.vector_width() <= 1 && dimensions >= 1 &&
      dimensions <= 3) {
    ASSIGN_OR_RETURN(const std::vector<int32_t> layout,
                     ParseLayout(defaults.layout, dimensions + 2));
    conv.mutable_input()->mutable_minor_to_major()->Assign(layout.begin(), layout.end());
  }
  return absl::OkStatus();
}

}  // namespace

absl::Span<const FieldSpec> FieldsOf(ProblemKind kind) {
  switch (kind) {
    case ProblemKind::kConvolution:
      return kConvFields;
    case ProblemKind::kMatmul:
      return kMatmulFields;
  }
  return {};
}

absl::Status Defaults::Check() const {
  if (const auto type = ParseType(dtype); !type.ok()) return At("--dtype", type.status());
  if (const auto way = ParseDirection(direction); !way.ok()) return At("--direction", way.status());
  if (ParseLayout(layout, 3).ok() || ParseLayout(layout, 5).ok()) return absl::OkStatus();
  return ParseLayout(layout, 4).status();
}

absl::StatusOr<Problem> CompleteProblem(v1::Problem description, const Defaults& defaults) {
  ASSIGN_OR_RETURN(const v1::DataType type, ParseType(defaults.dtype));
  if (description.has_convolution()) {
    RETURN_IF_ERROR(CompleteConvolution(*description.mutable_convolution(), type, defaults));
  } else if (description.has_matmul()) {
    description.mutable_matmul()->mutable_a()->set_type(
        TypeOr(description.matmul().a().type(), type));
  } else if (description.has_row_major_matmul()) {
    description.mutable_row_major_matmul()->set_type(
        TypeOr(description.row_major_matmul().type(), type));
  }
  return Problem::Create(description);
}

absl::StatusOr<Problem> ProblemFromFields(ProblemKind kind, const Fields& fields,
                                          const Defaults& defaults, char decimal_mark) {
  FieldReader in(fields, decimal_mark);
  v1::Problem description;
  if (in.Has("name")) description.set_name(fields.at("name"));
  if (!IsUtf8(description.name())) return Invalid("the name is not UTF-8 text");
  switch (kind) {
    case ProblemKind::kConvolution:
      ReadConvolution(in, *description.mutable_convolution());
      break;
    case ProblemKind::kMatmul:
      ReadMatmul(in, *description.mutable_row_major_matmul());
      break;
  }
  RETURN_IF_ERROR(in.status());
  return CompleteProblem(std::move(description), defaults);
}

}  // namespace autotune
