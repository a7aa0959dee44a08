#include "client/formats/spelling.h"

#include <algorithm>
#include <array>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "autotune/base/text.h"
#include "autotune/operations/convolution/convolution.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/data_type.h"
#include "client/formats/fields.h"

namespace autotune {
namespace {

std::string Text(int64_t value) { return absl::StrCat(value); }

// Row-major D = A x B is column-major D' = B' x A' on the same bytes.
Fields EveryField(const v1::Matmul& matmul) {
  return {{"m", Text(matmul.n())},
          {"n", Text(matmul.m())},
          {"k", Text(matmul.k())},
          {"batch", Text(matmul.batch())},
          {"trans_a", Text(matmul.b().transpose())},
          {"trans_b", Text(matmul.a().transpose())},
          {"dtype", TypeName(matmul.b().type())},
          {"b_dtype", TypeName(matmul.a().type())},
          {"output_dtype", TypeName(matmul.d().type())},
          {"compute_dtype", TypeName(matmul.compute_type())},
          {"accumulate", Text(matmul.accumulate())},
          {"epilogue", absl::AsciiStrToLower(
                           v1::Matmul::Epilogue_Name(WithOperandsSwapped(matmul.epilogue())))},
          {"bias_dtype", matmul.bias_type() != 0 ? TypeName(matmul.bias_type()) : ""},
          {"lda", Text(matmul.b().leading_dimension())},
          {"ldb", Text(matmul.a().leading_dimension())},
          {"ldd", Text(matmul.d().leading_dimension())},
          {"batch_stride_a", Text(matmul.b().batch_stride())},
          {"batch_stride_b", Text(matmul.a().batch_stride())},
          {"batch_stride_d", Text(matmul.d().batch_stride())},
          {"fast_accumulation", Text(matmul.fast_accumulation())},
          {"row_wise_scales", Text(matmul.row_wise_scales())},
          {"amax", Text(matmul.amax())},
          {"device_scalars", Text(matmul.device_scalars())},
          {"tf32", Text(matmul.allow_tf32())},
          {"alignment", Text(matmul.alignment_bytes())}};
}

Fields EveryField(const v1::Convolution& conv) {
  Fields fields = {
      {"n", Text(conv.batch())},
      {"c", Text(conv.input_channels())},
      {"k", Text(conv.output_channels())},
      {"stride", Text(conv.spatial(0).stride())},
      {"dilation", Text(conv.spatial(0).dilation())},
      {"pad", Text(conv.spatial(0).pad_low())},
      {"groups", Text(conv.groups())},
      {"direction", absl::AsciiStrToLower(v1::Convolution::Direction_Name(conv.direction()))},
      {"reversed", Text(conv.window_reversal())},
      {"dtype", TypeName(conv.input().type())},
      {"filter_dtype", TypeName(conv.filter().type())},
      {"output_dtype", TypeName(conv.output().type())},
      {"compute_dtype", TypeName(conv.compute_type())},
      {"layout", LayoutName(conv.input(), false)},
      {"filter_layout", LayoutName(conv.filter(), true)},
      {"output_layout", LayoutName(conv.output(), false)},
      {"vector_width", Text(conv.vector_width())},
      {"tf32", Text(conv.allow_tf32())},
      {"alignment", Text(conv.alignment_bytes())}};
  for (int i = 0; i < conv.spatial_size(); ++i) {
    const size_t place = 3 - conv.spatial_size() + i;
    const std::string axis = std::array{"d", "h", "w"}.at(place);
    const v1::Convolution::Dimension& dim = conv.spatial(i);
    fields.insert({{axis, Text(dim.size())},
                   {std::array{"t", "r", "s"}.at(place), Text(dim.window())},
                   {"stride_" + axis, Text(dim.stride())},
                   {"dilation_" + axis, Text(dim.dilation())},
                   {"pad_" + axis, Text(dim.pad_low())},
                   {"pad_" + axis + "_high", Text(dim.pad_high())}});
  }
  if (!conv.has_fusion()) return fields;
  const v1::Convolution::Fusion& fusion = conv.fusion();
  fields.insert(
      {{"bias", "1"},
       {"activation", absl::AsciiStrToLower(v1::Convolution::Activation_Name(fusion.activation()))},
       {"leaky_slope", FormatExact(fusion.leaky_slope())},
       {"result_scale", FormatExact(fusion.result_scale())},
       {"side_scale", FormatExact(fusion.side_scale())}});
  return fields;
}

}  // namespace

std::string FlagsOf(const Problem& problem) {
  if (!problem.is_matmul() && !problem.is_convolution()) return "";
  const ProblemKind kind = problem.is_matmul() ? ProblemKind::kMatmul : ProblemKind::kConvolution;
  Fields fields =
      problem.is_matmul() ? EveryField(problem.matmul()) : EveryField(problem.convolution());
  const auto is_the_same = [&] {
    const absl::StatusOr<Problem> read = ProblemFromFields(kind, fields, {});
    return read.ok() && read->key() == problem.key();
  };
  if (!is_the_same()) return "";
  // Flags that change nothing are left out. The more particular ones come later in the table.
  std::string flags;
  const absl::Span<const FieldSpec> specs = FieldsOf(kind);
  for (auto spec = specs.rbegin(); spec != specs.rend(); ++spec) {
    const std::string name = spec->name;
    const std::string value = std::exchange(fields[name], "");
    if (value.empty() || (name != "dtype" && is_the_same())) continue;
    fields[name] = value;
    flags.insert(0, absl::StrCat(" --", absl::StrReplaceAll(name, {{"_", "-"}}),
                                 spec->is_switch ? "" : " " + value));
  }
  return (problem.is_matmul() ? "matmul" : "conv") + flags;
}

}  // namespace autotune
