#include "client/formats/torch_errors.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/translate.h"
#include "autotune/operations/convolution/convolution.h"
#include "autotune/problem/data_type.h"
#include "client/formats/cuda_enums.h"

namespace autotune {
namespace {

// A message may have been wrapped anywhere, so its words are looked for without the spaces.
constexpr absl::string_view kCallingLt = "whencallingcublasLtMatmulwith";
constexpr absl::string_view kCallingCublas = "whencalling`cublas";
constexpr absl::string_view kConvolution = "ConvolutionParams";

absl::Status CutOff(absl::string_view what) {
  return Invalid("PyTorch's message lacks ", what, "; is it cut off?");
}

std::string WithoutSpaces(std::string text) {
  std::erase_if(text, absl::ascii_isspace);
  return text;
}

// Returns the first group of `pattern`, or "" if it does not match.
std::string Find(const std::string& text, const std::string& pattern) {
  std::string found;
  RE2::PartialMatch(text, RE2(pattern, RE2::Latin1), &found);
  return found;
}

// ... transpose_mat1 1 transpose_mat2 0 m 8 n 8 k 8 mat1_ld 8 mat2_ld 8 result_ld 8 abcType 2 ...
class LtMessage {
 public:
  explicit LtMessage(absl::string_view text) {
    static const RE2 kPair(
        R"((transpose_mat[12]|(?:mat[12]|result)_ld|ld[abc]|(?:abc|ab|c|compute|scale)Type|[mnk])(\d+|[tnc]))",
        RE2::Latin1);
    re2::StringPiece rest(text.data() + kCallingLt.size(), text.size() - kCallingLt.size());
    for (std::string key, value; RE2::Consume(&rest, kPair, &key, &value);)
      values_.emplace(key, value);
  }

  absl::StatusOr<Problem> Read(const Defaults& defaults) {
    if (!values_.contains("scaleType")) return CutOff("its last field, scaleType");
    v1::Problem description;
    v1::Matmul& matmul = *description.mutable_matmul();
    matmul.set_m(Size("m"));
    matmul.set_n(Size("n"));
    matmul.set_k(Size("k"));
    RETURN_IF_ERROR(status_);
    const std::string sizes =
        absl::StrCat(" (m=", matmul.m(), " n=", matmul.n(), " k=", matmul.k(), ")");
    if (values_.contains("lda"))
      return Invalid("PyTorch's message for a batched matmul gives no batch count", sizes);
    const auto transposed = [&](const char* key) {
      return values_[key] == "1" || values_[key] == "t";
    };
    matmul.mutable_a()->set_transpose(transposed("transpose_mat1"));
    matmul.mutable_b()->set_transpose(transposed("transpose_mat2"));
    matmul.mutable_a()->set_leading_dimension(Size("mat1_ld"));
    matmul.mutable_b()->set_leading_dimension(Size("mat2_ld"));
    matmul.mutable_d()->set_leading_dimension(Size("result_ld"));
    const ComputeType compute = Enum(kCublasComputeTypes, "computeType");
    matmul.set_compute_type(compute.type);
    matmul.set_allow_tf32(compute.tf32);
    if (const bool one_type = values_.contains("abcType"); one_type || values_.contains("abType")) {
      matmul.mutable_a()->set_type(Enum(kCudaTypes, one_type ? "abcType" : "abType"));
      matmul.mutable_d()->set_type(Enum(kCudaTypes, one_type ? "abcType" : "cType"));
      // It comes from gemm_and_bias, or from int8_gemm.
      if (matmul.a().type() != v1::S8) matmul.set_epilogue(v1::Matmul::BIAS);
    } else {
      ASSIGN_OR_RETURN(const v1::DataType given, ParseType(defaults.dtype));
      if (!IsFp8(given)) {
        return Invalid("PyTorch's message for a scaled matmul gives no element types", sizes,
                       "; name them, as with --dtype f8e4m3");
      }
      matmul.mutable_a()->set_type(given);
      matmul.mutable_a()->set_scaled(true);
      matmul.mutable_b()->set_scaled(true);
    }
    RETURN_IF_ERROR(status_);
    return Problem::Create(description);
  }

 private:
  int64_t Size(const char* key) {
    int64_t size = 0;
    if (!absl::SimpleAtoi(values_[key], &size)) status_.Update(CutOff(key));
    return size;
  }

  template <typename Value, size_t kCount>
  Value Enum(const std::array<CudaEnumerator<Value>, kCount>& all, const char* key) {
    const std::optional<Value> value = CudaEnumValue(all, values_[key]);
    if (!value) status_.Update(xla::CannotTune("its ", key, " is ", Quoted(values_[key])));
    return value.value_or(all[0].value);
  }

  std::map<std::string, std::string> values_;
  absl::Status status_;
};

// Returns the numbers after "`name` =".
absl::StatusOr<std::vector<int64_t>> ListIn(const std::string& text, const char* name,
                                            size_t least) {
  std::vector<int64_t> values;
  const std::string list = Find(text, absl::StrCat(R"(\b)", name, R"( = \[?((?:\d+,? *)+))"));
  for (const absl::string_view word :
       absl::StrSplit(list, absl::ByAnyChar(", "), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(word, &values.emplace_back())) return Invalid(name, " is too large");
  }
  if (values.size() < least) return CutOff(name);
  return values;
}

struct Described {
  v1::Convolution::Tensor tensor;
  std::vector<int64_t> sizes;
};

bool IsPacked(const std::vector<int32_t>& layout, const std::vector<int64_t>& sizes,
              const std::vector<int64_t>& strides) {
  double expected = 1;
  return std::ranges::all_of(layout, [&](int32_t dim) {
    const bool fits = sizes[dim] == 1 || static_cast<double>(strides[dim]) == expected;
    expected *= static_cast<double>(sizes[dim]);
    return fits;
  });
}

// `name` is "input", "output" or "weight".
absl::StatusOr<Described> DescriptorIn(const std::string& message, const std::string& name) {
  const std::string text =
      Find(message, "(?s)" + name + R"(: \w+Descriptor(.*?)(?:\w+Descriptor|Pointer addr|$))");
  if (text.empty()) return CutOff("the descriptor of its " + name);
  Described described;
  ASSIGN_OR_RETURN(const v1::DataType type, ParseType(Find(text, R"(type = CUDNN_DATA_(\w+))")));
  described.tensor.set_type(type);
  ASSIGN_OR_RETURN(const std::vector<int64_t> rank, ListIn(text, "nbDims", 1));
  if (rank[0] != 4 && rank[0] != 5) return Invalid("its ", name, " has ", rank[0], " dimensions");
  ASSIGN_OR_RETURN(described.sizes, ListIn(text, "dimA", rank[0]));
  described.sizes.resize(rank[0]);
  std::vector<int32_t> layout = ChannelsFirst(static_cast<int>(rank[0]));
  std::vector<int32_t> other = ChannelsLast(static_cast<int>(rank[0]));
  if (absl::StrContains(message, "CUDNN_TENSOR_NHWC")) std::swap(layout, other);
  if (name != "weight") {
    // With one channel or one pixel, both layouts fit. PyTorch then means that of the weight.
    ASSIGN_OR_RETURN(const std::vector<int64_t> strides, ListIn(text, "strideA", rank[0]));
    if (!IsPacked(layout, described.sizes, strides)) layout = other;
    if (!IsPacked(layout, described.sizes, strides))
      return xla::CannotTune("its ", name, " is not packed");
  }
  described.tensor.mutable_minor_to_major()->Assign(layout.begin(), layout.end());
  return described;
}

int64_t AlignmentIn(const std::string& message) {
  static const RE2 kPointer(R"((?:input|output|weight): 0x([0-9a-f]{1,16})\b)", RE2::Latin1);
  uint64_t bits = kConvAlignmentCap;
  re2::StringPiece rest(message);
  for (uint64_t address = 0; RE2::FindAndConsume(&rest, kPointer, RE2::Hex(&address));)
    bits |= address;
  return int64_t{1} << std::countr_zero(bits);
}

std::optional<v1::Convolution::Direction> DirectionIn(const std::string& message) {
  const auto has = [&](const char* part) { return absl::StrContains(message, part); };
  if (has("Backward data") || has("grad_input:")) return v1::Convolution::BACKWARD_INPUT;
  if (has("Backward filter") || has("grad_weight:")) return v1::Convolution::BACKWARD_FILTER;
  if (has("Forward algorithm")) return v1::Convolution::FORWARD;
  return std::nullopt;
}

absl::StatusOr<Problem> ConvolutionIn(const std::string& message, const Defaults& defaults) {
  ASSIGN_OR_RETURN(const Described x, DescriptorIn(message, "input"));
  ASSIGN_OR_RETURN(const Described y, DescriptorIn(message, "output"));
  ASSIGN_OR_RETURN(const Described w, DescriptorIn(message, "weight"));
  if (y.sizes.size() != x.sizes.size() || w.sizes.size() != x.sizes.size())
    return Invalid("its tensors differ in rank");
  // Each of these has three entries, whatever the rank.
  const size_t dimensions = x.sizes.size() - 2;
  ASSIGN_OR_RETURN(const std::vector<int64_t> padding, ListIn(message, "padding", dimensions));
  ASSIGN_OR_RETURN(const std::vector<int64_t> stride, ListIn(message, "stride", dimensions));
  ASSIGN_OR_RETURN(const std::vector<int64_t> dilation, ListIn(message, "dilation", dimensions));
  ASSIGN_OR_RETURN(const std::vector<int64_t> groups, ListIn(message, "groups", 1));

  v1::Problem description;
  v1::Convolution& conv = *description.mutable_convolution();
  if (const auto direction = DirectionIn(message)) conv.set_direction(*direction);
  conv.set_batch(x.sizes[0]);
  conv.set_input_channels(x.sizes[1]);
  conv.set_output_channels(w.sizes[0]);
  conv.set_groups(groups[0]);
  for (size_t i = 0; i < dimensions; ++i) {
    v1::Convolution::Dimension& spatial = *conv.add_spatial();
    spatial.set_size(x.sizes[i + 2]);
    spatial.set_window(w.sizes[i + 2]);
    spatial.set_stride(stride[i]);
    spatial.set_dilation(dilation[i]);
    spatial.set_pad_low(padding[i]);
    spatial.set_pad_high(padding[i]);
  }
  *conv.mutable_input() = x.tensor;
  *conv.mutable_filter() = w.tensor;
  *conv.mutable_output() = y.tensor;
  conv.set_allow_tf32(absl::StrContains(message, "allow_tf32 = true"));
  conv.set_alignment_bytes(AlignmentIn(message));
  ASSIGN_OR_RETURN(Problem problem,
                   CompleteProblem(description, {.direction = defaults.direction}));
  if (OutputShape(problem.convolution()).sizes != y.sizes || w.sizes[1] != x.sizes[1] / groups[0])
    return Invalid("the sizes of its input, weight and output disagree");
  return problem;
}

// Returns where the next message starts, or npos if there is none.
size_t StartOfMessage(absl::string_view text, size_t from = 0) {
  static const RE2 kStart(
      R"(when *calling *cublasLtMatmul *with|when *calling *`cublas\w*[gG]emm|ConvolutionParams *(?:$|[\r\n]|\\n| +(?:memory_format|data_type) =))",
      RE2::Latin1);
  re2::StringPiece found;
  return kStart.Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, &found, 1)
             ? found.data() - text.data()
             : absl::string_view::npos;
}

bool HasStartOfMessage(absl::string_view text) {
  return (absl::StrContains(text, "calling") || absl::StrContains(text, kConvolution)) &&
         StartOfMessage(text) != absl::string_view::npos;
}

// Returns where the fields of a matmul's message start, or npos.
size_t StartOfFields(absl::string_view text) {
  static const RE2 kFirst(R"(transpose_mat1(?: +[01tn]\b| *$))", RE2::Latin1);
  const size_t start = text.find("transpose_mat1");
  return start != absl::string_view::npos &&
                 kFirst.Match({text.data(), text.size()}, start, text.size(), RE2::ANCHOR_START,
                              nullptr, 0)
             ? start
             : absl::string_view::npos;
}

}  // namespace

bool IsTorchError(absl::string_view text) {
  return HasStartOfMessage(text) || StartOfFields(text) != absl::string_view::npos;
}

absl::Status TorchErrorReader::AddLine(absl::string_view line, int64_t number) {
  constexpr size_t kLongestMessage = 8 << 10;
  const bool has_start = HasStartOfMessage(line);
  // Other text may have come between the words that start a message.
  if (const size_t fields = StartOfFields(line); !has_start && fields != absl::string_view::npos) {
    if (text_ != kCallingLt) {
      RETURN_IF_ERROR(Finish());
      where_ = file_.Where(number);
      text_ = std::string(kCallingLt);
    }
    line.remove_prefix(fields);
  }
  for (size_t start = has_start ? StartOfMessage(line) : absl::string_view::npos;;
       start = StartOfMessage(line, 1)) {
    if (!where_.empty())
      absl::StrAppend(&text_, line.substr(0, std::min(start, kLongestMessage)), " ");
    if (start == absl::string_view::npos) break;
    RETURN_IF_ERROR(Finish());
    where_ = file_.Where(number);
    line.remove_prefix(start);
  }
  if (where_.empty()) return absl::OkStatus();
  static const RE2 kEnd(R"(^C.* algorithm: |^whencalling(?:`|.*scaleType\d))", RE2::Latin1);
  if (text_.starts_with('w')) text_ = WithoutSpaces(text_);
  const bool whole = RE2::PartialMatch(text_, kEnd);
  return whole || text_.size() > kLongestMessage ? Finish() : absl::OkStatus();
}

absl::Status TorchErrorReader::Finish() {
  if (where_.empty()) return absl::OkStatus();
  std::string text = std::exchange(text_, "");
  if (text.starts_with('w')) text = WithoutSpaces(text);
  absl::RemoveExtraAsciiWhitespace(&text);
  const std::string where = std::exchange(where_, "");
  Input input{.is_call = true};
  if (absl::StartsWith(text, kConvolution)) {
    input.problem = ConvolutionIn(text, defaults_);
    if (input.problem.ok() && !DirectionIn(text)) {
      RETURN_IF_ERROR(
          sink_({.problem = Invalid(where, ": the message gives no direction, so it is read as ",
                                    defaults_.direction, "; --direction changes that"),
                 .kind = Input::kNote}));
    }
  } else if (absl::StartsWith(text, kCallingLt)) {
    input.problem = LtMessage(text).Read(defaults_);
  } else {
    input.problem = Invalid(
        "PyTorch's message for a call to cuBLAS gives no sizes; record the program with "
        "`autotunectl run --record FILE`");
  }
  if (!input.problem.ok()) input.problem = At(where, input.problem.status());
  return sink_(std::move(input));
}

}  // namespace autotune
