#include "client/formats/cublaslt_line.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/translate.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/data_type.h"
#include "client/formats/cuda_enums.h"

namespace autotune {
namespace {

using xla::CannotTune;

template <typename Value>
using Named = std::pair<absl::string_view, Value>;

constexpr absl::string_view kLtHeader = "[cublasLt][";
constexpr absl::string_view kFirstLayout = "Adesc=[";

// From cublasLt.h. The log leaves out a value that is the default, which is the first here.
constexpr auto kLtOrders = std::to_array<CudaEnumerator<v1::Matmul::Order>>(
    {{"ORDER_COL", "0", v1::Matmul::COLUMN_MAJOR}, {"ORDER_ROW", "1", v1::Matmul::ROW_MAJOR}});
constexpr auto kLtTransposes =
    std::to_array<CudaEnumerator<bool>>({{"OP_N", "0", false}, {"OP_T", "1", true}});
constexpr auto kLtEpilogues = std::to_array<CudaEnumerator<v1::Matmul::Epilogue>>(
    {{"EPILOGUE_DEFAULT", "1", v1::Matmul::NONE},
     {"EPILOGUE_BIAS", "4", v1::Matmul::BIAS},
     {"EPILOGUE_RELU", "2", v1::Matmul::RELU},
     {"EPILOGUE_RELU_BIAS", "6", v1::Matmul::BIAS_RELU},
     {"EPILOGUE_RELU_AUX", "130", v1::Matmul::RELU_AUX},
     {"EPILOGUE_RELU_AUX_BIAS", "134", v1::Matmul::BIAS_RELU_AUX},
     {"EPILOGUE_GELU", "32", v1::Matmul::GELU},
     {"EPILOGUE_GELU_BIAS", "36", v1::Matmul::BIAS_GELU},
     {"EPILOGUE_GELU_AUX", "160", v1::Matmul::GELU_AUX},
     {"EPILOGUE_GELU_AUX_BIAS", "164", v1::Matmul::BIAS_GELU_AUX},
     {"EPILOGUE_BGRADA", "256", v1::Matmul::BGRADA},
     {"EPILOGUE_BGRADB", "512", v1::Matmul::BGRADB},
     {"EPILOGUE_DRELU", "136", v1::Matmul::DRELU},
     {"EPILOGUE_DRELU_BGRAD", "152", v1::Matmul::DRELU_BGRAD},
     {"EPILOGUE_DGELU", "192", v1::Matmul::DGELU},
     {"EPILOGUE_DGELU_BGRAD", "208", v1::Matmul::DGELU_BGRAD}});
constexpr auto kLtScalarsOnDevice =
    std::to_array<CudaEnumerator<bool>>({{"MODE_HOST", "0", false}, {"MODE_DEVICE", "1", true}});

// These name the settings that no problem can express, by a part of "key=value". The first wins.
constexpr auto kUntunable =
    std::to_array<Named<const char*>>({{"pointerMode", "its alpha is a vector"},
                                       {"OUTER_VEC", "only one of A and B has row-wise scales"},
                                       {"ScaleMode", "its types are block-scaled"},
                                       {"Amax", "its auxiliary output has an amax"}});

absl::Status Untunable(absl::string_view key, absl::string_view value) {
  const std::string setting = absl::StrCat(key, "=", value);
  for (const auto& [part, what] : kUntunable) {
    if (absl::StrContains(setting, part)) return CannotTune(what, ": ", Quoted(setting));
  }
  return CannotTune("it sets ", Quoted(setting));
}

// The pairs of "key=value group=[key=value ...]". Each is taken once, so that what is left over is
// what the reader does not know. The first error is kept.
class Pairs {
 public:
  Pairs(absl::string_view text, absl::Status& status) : status_(status) {
    for (size_t equals = 0;
         (equals = text.find('=')) != absl::string_view::npos && pairs_.size() < 64;) {
      const absl::string_view key =
          text.substr(0, equals).substr(text.substr(0, equals).rfind(' ') + 1);
      text.remove_prefix(equals + 1);
      const bool group = absl::StartsWith(text, "[");
      const size_t end = std::min(text.find(group ? ']' : ' '), text.size());
      if (group && end == text.size()) status_.Update(Invalid("the line is cut off"));
      pairs_.emplace_back(key, text.substr(0, end).substr(group ? 1 : 0));
      text.remove_prefix(end);
    }
  }

  // Returns "" if the key is absent.
  absl::string_view Take(absl::string_view key) {
    const auto pair = std::ranges::find(pairs_, key, &Named<absl::string_view>::first);
    if (pair == pairs_.end()) return {};
    const absl::string_view value = pair->second;
    pairs_.erase(pair);
    return value;
  }

  // Takes the two keys only if both have that value.
  bool TakeBoth(absl::string_view first, absl::string_view second, absl::string_view value) {
    const auto has = [&](absl::string_view key) {
      return std::ranges::count(pairs_, Named<absl::string_view>(key, value)) > 0;
    };
    return has(first) && has(second) && !Take(first).empty() && !Take(second).empty();
  }

  Pairs Group(absl::string_view key, bool required = true) {
    const absl::string_view text = Take(key);
    if (text.empty() && required) status_.Update(Invalid(key, " is missing; is the line cut off?"));
    return {text, status_};
  }

  int64_t Integer(absl::string_view key, int64_t fallback) {
    const absl::string_view text = Take(key);
    if (!text.empty() && !absl::SimpleAtoi(text, &fallback))
      status_.Update(Invalid(key, " is no number"));
    return fallback;
  }

  // Returns 0 if the key is absent.
  uint64_t Pointer(absl::string_view key) {
    const absl::string_view text = Take(key);
    uint64_t address = 0;
    if (!text.empty() && !absl::SimpleHexAtoi(text, &address))
      status_.Update(Invalid(key, " is no address"));
    return address;
  }

  // Takes the key only if its value ends with `ending`, or is 0.
  void TakeDefault(absl::string_view key, absl::string_view ending) {
    std::erase_if(pairs_, [&](const Named<absl::string_view>& pair) {
      return pair.first == key && (pair.second == "0" || absl::EndsWith(pair.second, ending));
    });
  }

  // If the key is absent, it is `fallback`; without one, that is an error.
  template <typename Value, size_t kCount>
  Value Choice(absl::string_view key, const std::array<CudaEnumerator<Value>, kCount>& names,
               std::optional<std::type_identity_t<Value>> fallback = std::nullopt) {
    const absl::string_view text = Take(key);
    const std::optional<Value> value = text.empty() ? fallback : CudaEnumValue(names, text);
    if (!value)
      status_.Update(text.empty() ? Invalid(key, " is missing; is the line cut off?")
                                  : Untunable(key, text));
    return value.value_or(names[0].value);
  }

  void RefuseTheRest() {
    if (!pairs_.empty()) status_.Update(Untunable(pairs_[0].first, pairs_[0].second));
  }

 private:
  absl::Status& status_;
  std::vector<Named<absl::string_view>> pairs_;
};

struct Extent {
  int64_t rows, columns, batch;
  bool operator==(const Extent&) const = default;
};

// Fills in `matrix`, and returns the extent of op(X).
Extent ReadLayout(Pairs layout, v1::Matmul::Matrix& matrix) {
  matrix.set_type(layout.Choice("type", kCudaTypes));
  matrix.set_order(layout.Choice("order", kLtOrders, v1::Matmul::COLUMN_MAJOR));
  matrix.set_leading_dimension(layout.Integer("ld", 0));
  matrix.set_batch_stride(layout.Integer("stridedBatchOffset", 0));
  Extent extent{layout.Integer("rows", 0), layout.Integer("cols", 0),
                layout.Integer("batchCount", 1)};
  layout.RefuseTheRest();
  if (matrix.transpose()) std::swap(extent.rows, extent.columns);
  return extent;
}

void ReadOperation(Pairs& operation, v1::Matmul& matmul) {
  const ComputeType compute = operation.Choice("computeType", kCublasComputeTypes);
  matmul.set_compute_type(compute.type);
  matmul.set_allow_tf32(compute.tf32);
  matmul.set_scale_type(operation.Choice("scaleType", kCudaTypes));
  matmul.mutable_a()->set_transpose(operation.Choice("transa", kLtTransposes, false));
  matmul.mutable_b()->set_transpose(operation.Choice("transb", kLtTransposes, false));
  matmul.set_epilogue(operation.Choice("epilogue", kLtEpilogues, v1::Matmul::NONE));
  matmul.set_fast_accumulation(operation.Integer("fastAccumulationFlag", 0) != 0);
  operation.TakeDefault("transc", "OP_N");
  matmul.set_device_scalars(operation.Choice("pointerMode", kLtScalarsOnDevice, false));
  matmul.set_amax(operation.Pointer("amaxDPointer") != 0);
  for (const char* key : {"aScaleMode", "bScaleMode", "cScaleMode", "dScaleMode"})
    operation.TakeDefault(key, "SCALAR_32F");
  matmul.set_bias_type(operation.Choice("biasDataType", kCudaTypes, v1::DATA_TYPE_UNSPECIFIED));
  matmul.mutable_a()->set_scaled(operation.Pointer("aScalePointer") != 0);
  matmul.mutable_b()->set_scaled(operation.Pointer("bScalePointer") != 0);
  matmul.mutable_c()->set_scaled(operation.Pointer("cScalePointer") != 0);
  matmul.mutable_d()->set_scaled(operation.Pointer("dScalePointer") != 0);
  matmul.set_row_wise_scales(operation.TakeBoth("aScaleMode", "bScaleMode", "OUTER_VEC_32F"));
}

// `text` starts with a header.
bool NamesMatmul(absl::string_view text) {
  static const RE2 kFunction(R"(\[cublasLt\](?:\[\w*\])?\[(\w+)\]\[(\w+)\])", RE2::Latin1);
  re2::StringPiece rest(text.data(), text.size());
  std::string level;
  std::string function;
  if (!RE2::Consume(&rest, kFunction, &level, &function))
    return absl::StrContains(text, kFirstLayout);
  if (level == "Trace") return function.ends_with("Matmul");
  if (function.starts_with("cublasLtMatmulAlgoGetHeuristic")) return level == "Api";
  return function.ends_with("MatmulAlgoGetHeuristic") && absl::StrContains(text, kFirstLayout);
}

// A call without a header starts at A's address, or else at its layout.
void AddCalls(absl::string_view text, std::vector<absl::string_view>& calls) {
  constexpr size_t kLongestAddress = 24;
  for (size_t first = text.find(kFirstLayout); first != absl::string_view::npos;) {
    const size_t second = text.find(kFirstLayout, first + 1);
    if (second == absl::string_view::npos) break;
    const size_t near = std::max(first + 1, second - std::min(second, kLongestAddress));
    const size_t end = near + std::min(text.substr(near, second - near).find("A=0"), second - near);
    calls.push_back(text.substr(0, end));
    text.remove_prefix(end);
    first = second - end;
  }
  calls.push_back(text);
}

}  // namespace

bool IsLtLog(absl::string_view text) {
  return absl::StrContains(text, kLtHeader) ||
         (absl::StrContains(text, kFirstLayout) && !absl::StrContains(text, "[HIPBLASLT]"));
}

bool ContinuesLtLine(absl::string_view start, absl::string_view next) {
  static const RE2 kOfMatmul(
      R"(^\[cublasLt\](?:\[\w*\]){0,2}\[(?:\w*$|\w*Matmul)|^\[cublasLt\](?:\[\w*\]){1,2}$|^Adesc)",
      RE2::Latin1);
  static const RE2 kClosed(R"(Ddesc=\[.*computeDesc=\[.*\]|computeDesc=\[.*Ddesc=\[.*\])",
                           RE2::Latin1);
  // Another thread's line may follow the last pair.
  static const RE2 kPairs(R"(\S*(?: +\w+=\S*)*(?: +\w*)?|\S*(?: +\w+=\S*)+\[(?:\d{4}-|cublasLt).*)",
                          RE2::Latin1);
  static const RE2 kNewCall(R"(^\s*(?:A=0\w+ )?Adesc=)", RE2::Latin1);
  const auto has = [](absl::string_view text, const RE2& pattern) {
    return RE2::PartialMatch({text.data(), text.size()}, pattern);
  };
  if (!IsLtLog(start)) return false;
  const size_t header = start.rfind(kLtHeader);
  start.remove_prefix(header != absl::string_view::npos ? header : start.rfind(kFirstLayout));
  // A trace ends with its stream, and a query with its descriptors.
  const bool ended =
      absl::StrContains(start, " B=0") ? absl::StrContains(start, " stream=") : has(start, kClosed);
  return !ended && has(start, kOfMatmul) && RE2::FullMatch({next.data(), next.size()}, kPairs) &&
         !(absl::StrContains(start, kFirstLayout) && has(next, kNewCall));
}

std::vector<absl::string_view> LtCallsIn(absl::string_view line) {
  std::vector<absl::string_view> calls;
  while (!line.empty()) {
    const absl::string_view part = line.substr(0, line.find(kLtHeader, 1));
    if (absl::StartsWith(part, kLtHeader) ? NamesMatmul(part)
                                          : absl::StrContains(part, kFirstLayout))
      AddCalls(part, calls);
    line.remove_prefix(part.size());
  }
  // Nothing of a trace follows its stream.
  for (absl::string_view& call : calls) call = call.substr(0, call.find(" stream="));
  return calls;
}

absl::StatusOr<Problem> ProblemOfLtLine(absl::string_view line) {
  absl::Status status;
  Pairs call(line, status);
  v1::Problem description;
  v1::Matmul& matmul = *description.mutable_matmul();
  Pairs operation = call.Group("computeDesc");
  ReadOperation(operation, matmul);
  const Extent a = ReadLayout(call.Group("Adesc"), *matmul.mutable_a());
  const Extent b = ReadLayout(call.Group("Bdesc"), *matmul.mutable_b());
  const Extent c = ReadLayout(call.Group("Cdesc"), *matmul.mutable_c());
  const Extent d = ReadLayout(call.Group("Ddesc"), *matmul.mutable_d());
  matmul.set_m(d.rows);
  matmul.set_n(d.columns);
  matmul.set_k(a.columns);
  matmul.set_batch(d.batch);

  // A heuristic query has no beta. "?" is one that the library could not read, and may not be 0.
  const absl::string_view beta = call.Take("beta");
  if (beta.empty() && (absl::StrContains(line, "[Trace]") || absl::StrContains(line, " B=0")))
    status.Update(Invalid("beta is missing; is the line cut off?"));
  matmul.set_accumulate(beta.find_first_of("123456789?") != absl::string_view::npos);

  uint64_t bits = kMatmulAlignmentCap | operation.Pointer("biasPointer") |
                  operation.Pointer("epilogueAuxPointer");
  Pairs preference = call.Group("preference", false);
  for (const char* name : {"A", "B", "C", "D"}) {
    bits |= call.Pointer(name) |
            static_cast<uint64_t>(preference.Integer(absl::StrCat("minBytesAlignment", name), 0));
  }
  matmul.set_alignment_bytes(int64_t{1} << std::countr_zero(bits));

  const int64_t aux_ld = operation.Integer("epilogueAuxLd", 0);
  operation.Take("epilogueAuxBatchStride");
  const v1::DataType aux_type =
      operation.Choice("epilogueAuxDataType", kCudaTypes, matmul.d().type());
  // cuBLAS sets it on every call that it passes on. It is a hint to the heuristic alone.
  operation.Take("smCountTarget");
  operation.RefuseTheRest();
  RETURN_IF_ERROR(status);
  if (a != Extent{d.rows, a.columns, d.batch} || b != Extent{a.columns, d.columns, d.batch} ||
      c != d) {
    return Invalid("the sizes or batch counts of A, B, C and D disagree");
  }
  ASSIGN_OR_RETURN(Problem problem, Problem::Create(description));
  if (PartsOf(matmul.epilogue()).aux && aux_type != matmul.d().type())
    return CannotTune("its auxiliary output is ", TypeName(aux_type), " beside a result in ",
                      TypeName(matmul.d().type()));
  if (PartsOf(matmul.epilogue()).aux && aux_ld != 0 &&
      aux_ld != AuxLeadingDimension(problem.matmul())) {
    return CannotTune("its auxiliary output is not packed");
  }
  return problem;
}

}  // namespace autotune
