#include "autotune/frameworks/xla/config.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotune/base/json.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/instruction.h"
#include "autotune/problem/algorithm.h"

namespace autotune::xla {
namespace {

using Json = nlohmann::json;

constexpr const char* kConvWrapper = "cudnn_conv_backend_config";
constexpr const char* kGemmWrapper = "gemm_backend_config";

// Calls body(the whole config, its convolution or matmul part). Older configs have no wrapper.
template <typename Body>
auto WithJson(absl::string_view attribute, const Body& body)
    -> absl::StatusOr<decltype(body(std::declval<Json&>(), std::declval<Json&>()))> {
  // Parsed, JSON takes up to thirty times its size.
  constexpr size_t kMostBytes = 256 << 10;
  if (attribute.size() > kMostBytes)
    return Invalid("backend_config is longer than the limit of ", FormatBytes(kMostBytes));
  std::string text(attribute);
  if (text.size() >= 2 && text[0] == '"' &&
      !absl::CUnescape(attribute.substr(1, attribute.size() - 2), &text)) {
    return Invalid("backend_config has a bad escape");
  }
  try {
    Json whole = Json::parse(text.empty() ? "{}" : text, [](int depth, Json::parse_event_t, Json&) {
      if (depth > kMaxNesting) throw std::range_error("it nests deeper than the limit");
      return true;
    });
    if (!whole.is_object()) return Invalid("backend_config is no JSON object");
    const char* wrapper = whole.contains(kConvWrapper) ? kConvWrapper : kGemmWrapper;
    return body(whole, whole.contains(wrapper) ? whole[wrapper] : whole);
  } catch (const std::exception& error) {
    return Invalid("backend_config: ", Truncate(Printable(error.what()), 200));
  }
}

std::string TextOf(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

// Prints as protobuf does, since a key is compared byte for byte: a double has 15 digits or 17.
std::string Dump(const Json& value) {
  if (value.is_number_float()) {
    const std::string brief = absl::StrFormat("%.15g", value.get<double>());
    double read = 0;
    return absl::SimpleAtod(brief, &read) && read == value.get<double>()
               ? brief
               : absl::StrFormat("%.17g", value.get<double>());
  }
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& item : value.items())
    parts.push_back((value.is_object() ? Json(item.key()).dump() + ":" : "") + Dump(item.value()));
  return absl::StrCat(value.is_object() ? "{" : "[", absl::StrJoin(parts, ","),
                      value.is_object() ? "}" : "]");
}

// Proto JSON may quote any number.
double NumberOr(const Json& object, const char* name, double fallback) {
  if (object.contains(name) && !absl::SimpleAtod(TextOf(object.at(name)), &fallback)) {
    throw std::range_error(absl::StrCat(name, " is no number"));
  }
  return fallback;
}

std::vector<int64_t> DimensionsOf(const Json& numbers, const char* name) {
  std::vector<int64_t> values;
  for (const Json& value : numbers.value(name, Json::array())) {
    if (values.size() == kMaxRank || !absl::SimpleAtoi(TextOf(value), &values.emplace_back())) {
      throw std::range_error(absl::StrCat(name, " is no list of dimensions"));
    }
  }
  return values;
}

Json JsonOf(const v1::AlgorithmProto& algorithm) {
  Json knobs = Json::object();
  for (const auto& [knob, value] : KnobsOf(algorithm))
    knobs[absl::StrCat(knob)] = absl::StrCat(value);
  return {{"algo_id", absl::StrCat(algorithm.algo_id())},
          {"math_type", v1::AlgorithmProto::MathType_Name(algorithm.math_type())},
          {"tuning_knobs", knobs},
          {"is_cudnn_frontend", algorithm.is_cudnn_frontend()},
          {"workspace_size", absl::StrCat(algorithm.workspace_size().value())}};
}

Json NewConfig(const Problem& problem) {
  if (problem.is_matmul()) return {{kGemmWrapper, Json::object()}};
  // In the order of v1::Convolution::Activation.
  constexpr std::array kModes = {"kNone", "kRelu",    "kRelu6", "kLeakyRelu",
                                 "kElu",  "kSigmoid", "kTanh",  "kGeluExact"};
  const v1::Convolution::Fusion& fusion = problem.convolution().fusion();
  return {{kConvWrapper,
           {{"activation_mode", kModes.at(fusion.activation())},
            {"conv_result_scale", fusion.has_result_scale() ? fusion.result_scale() : 1},
            {"side_input_scale", fusion.side_scale()},
            {"leakyrelu_alpha", fusion.leaky_slope()}}}};
}

}  // namespace

absl::StatusOr<Config> ParseConfig(absl::string_view attribute) {
  return WithJson(attribute, [](Json& /*whole*/, Json& part) {
    Config config;
    config.has_fusion = part.contains("conv_result_scale") || part.contains("activation_mode");
    config.activation = TextOf(part.value("activation_mode", Json("kNone")));
    config.result_scale = NumberOr(part, "conv_result_scale", 1);
    config.side_scale = NumberOr(part, "side_input_scale", 0);
    config.leaky_slope = NumberOr(part, "leakyrelu_alpha", 0);
    config.reordered_filter = part.value("reordered_int8_nchw_vect", false);

    config.beta = NumberOr(part, "beta", 0);
    config.epilogue = TextOf(part.value("epilogue", Json("DEFAULT")));
    const Json numbers = part.value("dot_dimension_numbers", Json::object());
    config.lhs_contracting = DimensionsOf(numbers, "lhs_contracting_dimensions");
    config.rhs_contracting = DimensionsOf(numbers, "rhs_contracting_dimensions");
    config.lhs_batch = DimensionsOf(numbers, "lhs_batch_dimensions");
    config.rhs_batch = DimensionsOf(numbers, "rhs_batch_dimensions");
    const Json precision = part.value("precision_config", Json::object());
    for (const Json& value : precision.value("operand_precision", Json::array())) {
      config.operand_precision.push_back(TextOf(value));
    }
    config.precision_algorithm = TextOf(precision.value("algorithm", Json("ALG_UNSET")));
    config.amax_output = part.value("damax_output", false);
    config.scale_mode = part.value("scale_mode", 0);
    return config;
  });
}

absl::StatusOr<std::string> UntunedConfig(absl::string_view attribute) {
  return WithJson(attribute, [](Json& whole, Json& part) {
    for (const char* tuned : {"algorithm", "algorithm_proto", "selected_algorithm"})
      part.erase(tuned);
    if (part.contains("autotune_workspace_size")) part["autotune_workspace_size"] = "0";
    return Dump(whole);
  });
}

absl::StatusOr<std::string> TunedConfig(absl::string_view attribute, const Problem& problem,
                                        const v1::XlaResult& result) {
  const std::string base = attribute.empty() ? NewConfig(problem).dump() : std::string(attribute);
  return WithJson(base, [&](Json& whole, Json& part) {
    if (result.has_algorithm()) {
      part.erase("tensor_ops_enabled");
      part["algorithm"] = JsonOf(result.algorithm());
    } else {
      part["selected_algorithm"] = absl::StrCat(result.gemm().algorithm());
      part["autotune_workspace_size"] = absl::StrCat(result.gemm().autotune_workspace_size());
      if (result.gemm().has_algorithm_proto())
        part["algorithm_proto"] = Json::parse(ToJson(result.gemm().algorithm_proto()));
    }
    return Dump(whole);
  });
}

bool Carries(absl::string_view attribute, const v1::XlaResult& result) {
  const auto holds = [&](Json& /*whole*/, Json& part) {
    if (result.gemm().has_algorithm_proto()) {
      v1::XlaLtAlgorithm held;
      return FromJson(part["algorithm_proto"].dump(), held, JsonUnknown::kIgnore).ok() &&
             held.SerializeAsString() == result.gemm().algorithm_proto().SerializeAsString();
    }
    if (!result.has_algorithm()) {
      return TextOf(part["selected_algorithm"]) == absl::StrCat(result.gemm().algorithm()) &&
             TextOf(part["autotune_workspace_size"]) ==
                 absl::StrCat(result.gemm().autotune_workspace_size());
    }
    const Json wanted = JsonOf(result.algorithm());
    return std::ranges::all_of(
        std::array{"algo_id", "tuning_knobs", "workspace_size"},
        [&](const char* field) { return part["algorithm"][field] == wanted[field]; });
  };
  return WithJson(attribute, holds).value_or(false);
}

}  // namespace autotune::xla
