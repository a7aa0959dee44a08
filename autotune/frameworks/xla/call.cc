#include "autotune/frameworks/xla/call.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/translate.h"

namespace autotune::xla {

bool MentionsLibraryCall(absl::string_view text) {
  constexpr std::array kTargets = {"\"__cudnn$conv", "\"__cublas$gemm", "\"__cublas$lt$"};
  return absl::StrContains(text, '$') && std::ranges::any_of(kTargets, [&](const char* target) {
           return absl::StrContains(text, target);
         });
}

bool IsLibraryKey(absl::string_view hlo) {
  return !absl::StartsWith(absl::StripLeadingAsciiWhitespace(hlo), "{") && MentionsLibraryCall(hlo);
}

absl::StatusOr<Call> CallOf(const Instruction& instruction, const ShapeLookup& shape_of) {
  const absl::string_view target = instruction.Attribute("custom_call_target");
  if (instruction.opcode != "custom-call" || !MentionsLibraryCall(target) ||
      target.front() != '"') {
    return Invalid("this is no custom-call to cuDNN or cuBLAS; is a comma missing?");
  }
  // An attribute that is passed over could be one that changes the problem.
  static const RE2 kTelling(R"((window|dim_labels|_group_count|backend_config|_precision)\s*=)",
                            RE2::Latin1);
  if (const absl::string_view line = instruction.rest.substr(0, instruction.rest.find('\n'));
      RE2::PartialMatch({line.data(), line.size()}, kTelling)) {
    return Invalid("a comma is missing before ", Quoted(line));
  }
  Call call{std::string(instruction.name), std::string(target.substr(1, target.size() - 2))};
  ASSIGN_OR_RETURN(call.results, ParseShapes(instruction.shape));
  for (const Instruction::Operand& operand : instruction.operands) {
    const absl::string_view shape =
        operand.shape.empty() && shape_of ? shape_of(operand.name) : operand.shape;
    if (shape.empty()) {
      return Invalid("the shape of the operand ", Quoted(operand.name),
                     " is unknown: the call has only its name; give the whole module, as "
                     "--xla_dump_to writes it");
    }
    ASSIGN_OR_RETURN(call.operands.emplace_back(), ParseShape(shape));
  }
  constexpr std::array kNotInKeys = {"metadata", "frontend_attributes",
                                     "sharding", "control-predecessors",
                                     "origin",   "statistics"};
  for (const auto& [key, value] : instruction.attributes) {
    if (std::ranges::count(kNotInKeys, key) == 0) call.attributes.emplace_back(key, value);
  }
  return call;
}

absl::StatusOr<Call> ParseCall(absl::string_view hlo) {
  ASSIGN_OR_RETURN(const Instruction instruction, ParseInstruction(hlo));
  return CallOf(instruction);
}

absl::StatusOr<v1::DataType> TypeOf(const Shape& shape) {
  static const std::map<std::string, v1::DataType> kTypes = {
      {"f16", v1::F16}, {"bf16", v1::BF16}, {"f32", v1::F32},         {"f64", v1::F64},
      {"s8", v1::S8},   {"s32", v1::S32},   {"f8e4m3fn", v1::F8E4M3}, {"f8e5m2", v1::F8E5M2},
      {"c64", v1::C64}, {"c128", v1::C128}};
  if (!kTypes.contains(shape.type)) return CannotTune("its type is ", Quoted(shape.type));
  return kTypes.at(shape.type);
}

absl::StatusOr<Problem> ProblemOf(const Call& call) {
  ASSIGN_OR_RETURN(const Config config, ParseConfig(call.Attribute("backend_config")));
  if (call.operands.size() < 2 && !absl::StrContains(call.target, "Reorder"))
    return Invalid("it has fewer than two operands");
  return absl::StartsWith(call.target, "__cudnn") ? ConvolutionOf(call, config)
                                                  : MatmulOf(call, config);
}

absl::StatusOr<std::string> KeyHloOf(const Call& call, int compute_capability) {
  const auto joined = [](const std::vector<Shape>& shapes) {
    return absl::StrJoin(shapes, ", ",
                         [](std::string* out, const Shape& shape) { *out += shape.ToString(); });
  };
  std::vector<Shape> results = call.results;
  if (results.size() > 1 && results.back().sizes.size() == 1 &&
      absl::EndsWith(results.back().type, "8")) {
    results.back().sizes[0] = absl::StartsWith(call.target, "__cudnn")
                                  ? 0
                                  : static_cast<int64_t>(MatmulScratchBytes(compute_capability));
  }
  std::string hlo =
      absl::StrCat(results.size() > 1 ? "(" : "", joined(results), results.size() > 1 ? ")" : "",
                   " custom-call(", joined(call.operands), ")");
  for (auto [key, value] : call.attributes) {
    if (key == "backend_config") {
      ASSIGN_OR_RETURN(value, UntunedConfig(value));
    }
    absl::StrAppend(&hlo, ", ", key, "=", value);
  }
  return hlo;
}

}  // namespace autotune::xla
