#include "autotune/frameworks/xla/result.h"

#include <google/protobuf/text_format.h>

#include <algorithm>
#include <array>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "autotune/base/digest.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/base/text_errors.h"
#include "autotune/base/unknown_fields.h"
#include "autotune/frameworks/xla/instruction.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"

namespace autotune::xla {
namespace {

using google::protobuf::TextFormat;

// Older releases put the block-level config in the Any bare.
constexpr const char* kWrapperType = "xla.autotuner.BackendConfig";
constexpr const char* kBlockLevelType = "xla.gpu.BlockLevelFusionConfig";

struct TextReader : TextFormat::Finder {
  const google::protobuf::Descriptor* FindAnyType(const google::protobuf::Message& /*message*/,
                                                  const std::string& /*prefix*/,
                                                  const std::string& name) const override {
    if (name == kWrapperType) return v1::XlaBackendConfig::descriptor();
    if (name == kBlockLevelType) return v1::XlaBlockLevelConfig::descriptor();
    // The contents of another type are passed over as the unknown fields of an empty message.
    return lenient ? v1::XlaResult::Failure::descriptor() : nullptr;
  }

  bool Parse(const std::string& text, v1::XlaResult& result) {
    errors.first.clear();
    TextFormat::Parser parser;
    parser.SetFinder(this);
    parser.RecordErrorsTo(&errors);
    parser.SetRecursionLimit(kMaxNesting);
    parser.AllowUnknownField(lenient);
    return parser.ParseFromString(text, &result);
  }

  bool lenient = false;
  TextErrors errors;
};

absl::Status ReadConfig(Decoded& decoded) {
  const v1::XlaResult& result = decoded.result;
  v1::XlaBackendConfig& config = decoded.config;
  if (result.has_gemm()) *config.mutable_gemm() = result.gemm();
  if (result.has_algorithm()) *config.mutable_algorithm() = result.algorithm();
  if (result.has_triton()) *config.mutable_triton() = result.triton();
  const google::protobuf::Any& any = result.other().config();
  if ((absl::EndsWith(any.type_url(), kWrapperType) && !config.ParseFromString(any.value())) ||
      (absl::EndsWith(any.type_url(), kBlockLevelType) &&
       !config.mutable_block_level()->ParseFromString(any.value()))) {
    return Invalid("the result's config is damaged");
  }
  if (!absl::EndsWith(any.type_url(), kEntryType)) return absl::OkStatus();
  v1::XlaCacheEntry& entry = decoded.entry.emplace();
  if (!entry.ParseFromString(any.value())) return Invalid("the result's entry is damaged");
  config = entry.value().optimal_config().backend_config();
  return absl::OkStatus();
}

std::vector<std::vector<int64_t>> TilesOf(const v1::XlaBlockLevelConfig& config) {
  std::vector<std::vector<int64_t>> tiles;
  for (const auto& tile : config.output_tiles())
    tiles.emplace_back(tile.sizes().begin(), tile.sizes().end());
  const auto& older = config.output_tile_sizes();
  if (!older.empty()) tiles.emplace_back(older.begin(), older.end());
  return tiles;
}

absl::Status CheckPowerOfTwo(const char* name, int64_t value, int64_t most) {
  if (value > 0 && value <= most && std::has_single_bit(static_cast<uint64_t>(value)))
    return absl::OkStatus();
  return Invalid(name, "=", value, " must be a power of two up to ", most);
}

// Older configs leave num_ctas and num_stages at 0.
template <typename Launch>
absl::Status CheckLaunch(const Launch& launch) {
  if (launch.num_stages() < 0 || launch.num_stages() > 64)
    return Invalid("num_stages=", launch.num_stages(), " must be 0 to 64");
  if (launch.num_ctas() != 0) RETURN_IF_ERROR(CheckPowerOfTwo("num_ctas", launch.num_ctas(), 16));
  return CheckPowerOfTwo("num_warps", launch.num_warps(), 64);
}

template <typename Launch>
std::string LaunchText(const Launch& launch) {
  return absl::StrCat(", ", launch.num_warps(), " warps, ", launch.num_ctas(), " CTAs, ",
                      launch.num_stages(), " stages", launch.is_tma_allowed() ? ", TMA" : "");
}

absl::Status NotConvertible(const char* encoding) {
  return absl::FailedPreconditionError(absl::StrCat(
      "this result has fields that are not known here, and can be written only as ", encoding));
}

}  // namespace

absl::StatusOr<Decoded> Decode(const v1::EncodedXlaResult& encoded) {
  Decoded decoded;
  if (encoded.has_text()) {
    TextReader reader;
    decoded.complete = reader.Parse(encoded.text(), decoded.result);
    reader.lenient = true;
    if (!decoded.complete && !reader.Parse(encoded.text(), decoded.result)) {
      return Invalid("cannot read the result: ", Truncate(Printable(reader.errors.first), 200));
    }
  } else {
    if (!decoded.result.ParseFromString(encoded.binary())) return Invalid("the result is damaged");
    decoded.complete = !HasUnknownFields(decoded.result);
  }
  RETURN_IF_ERROR(ReadConfig(decoded));
  return decoded;
}

absl::Status Validate(const Decoded& decoded) {
  const v1::XlaBackendConfig& config = decoded.config;
  if (decoded.result.has_failure()) return Invalid("the result is a failure");
  if (decoded.complete && decoded.result.key_case() == v1::XlaResult::KEY_NOT_SET)
    return Invalid("the result is empty");
  if (config.has_algorithm() && config.algorithm().algo_id() < 0)
    return Invalid("the result names no engine");
  if (config.has_gemm() &&
      (config.gemm().algorithm() < 0 || config.gemm().algorithm() >= kHeuristicListLength ||
       config.gemm().autotune_workspace_size() < 0)) {
    return Invalid("position ", config.gemm().algorithm(), " with workspace ",
                   config.gemm().autotune_workspace_size(), " is outside XLA's list of ",
                   kHeuristicListLength);
  }
  if (config.has_triton()) {
    const v1::XlaResult::TritonGemm& triton = config.triton();
    RETURN_IF_ERROR(CheckPowerOfTwo("block_m", triton.block_m(), 1 << 20));
    RETURN_IF_ERROR(CheckPowerOfTwo("block_n", triton.block_n(), 1 << 20));
    RETURN_IF_ERROR(CheckPowerOfTwo("block_k", triton.block_k(), 1 << 20));
    if (triton.split_k() < 0) return Invalid("split_k is negative");
    return CheckLaunch(triton);
  }
  if (!config.has_block_level()) return absl::OkStatus();
  const auto tiles = TilesOf(config.block_level());
  if (tiles.empty()) return Invalid("the block-level config has no output tile");
  for (const std::vector<int64_t>& tile : tiles) {
    if (std::ranges::any_of(tile, [](int64_t size) { return size < 1; }))
      return Invalid("a tile size is below 1");
  }
  return CheckLaunch(config.block_level());
}

std::string Describe(const Decoded& decoded) {
  const v1::XlaBackendConfig& config = decoded.config;
  if (config.has_algorithm()) return "cuDNN engine " + AlgorithmKey(config.algorithm());
  if (config.gemm().has_algorithm_proto())
    return absl::StrCat("cuBLASLt algorithm ",
                        config.gemm().algorithm_proto().cublaslt().algo_id());
  if (config.has_gemm()) {
    return absl::StrCat("position ", config.gemm().algorithm(), " of cuBLASLt's list under ",
                        FormatBytes(config.gemm().autotune_workspace_size()));
  }
  if (config.has_triton()) {
    const v1::XlaResult::TritonGemm& triton = config.triton();
    return absl::StrCat("Triton GEMM ", triton.block_m(), "x", triton.block_n(), "x",
                        triton.block_k(),
                        triton.split_k() > 1 ? absl::StrCat(", split-K ", triton.split_k()) : "",
                        LaunchText(triton));
  }
  if (config.has_block_level()) {
    const auto tile = [](std::string* out, const std::vector<int64_t>& sizes) {
      *out += absl::StrJoin(sizes, "x");
    };
    return absl::StrCat("block-level tiles ",
                        absl::StrJoin(TilesOf(config.block_level()), " and ", tile),
                        LaunchText(config.block_level()));
  }
  if (config.has_native_emitter()) return "the native emitter";
  const std::string& name = decoded.result.other().name();
  return name.empty() ? "a kind that is not known here" : "a config for " + Quoted(name);
}

absl::StatusOr<v1::XlaResult> ResultOf(const v1::Answer& answer) {
  v1::XlaResult result;
  if (answer.library().name() == kCudnn && answer.has_algorithm()) {
    *result.mutable_algorithm() = answer.algorithm();
  } else if (answer.has_xla_position()) {
    result.mutable_gemm()->set_algorithm(answer.xla_position().index());
    result.mutable_gemm()->set_autotune_workspace_size(
        static_cast<int64_t>(answer.xla_position().workspace_limit_bytes()));
  } else {
    return absl::FailedPreconditionError(
        "XLA takes only a cuDNN engine, or a place in cuBLASLt's list");
  }
  return result;
}

absl::StatusOr<v1::XlaResult> ExactResultOf(const v1::Answer& matmul, uint64_t workspace_bytes) {
  if (HasUndocumentedLtKnob(matmul.algorithm()))
    return absl::NotFoundError("the best algorithm has a setting that XLA's format lacks");
  v1::XlaResult result;
  v1::XlaResult::Gemm& gemm = *result.mutable_gemm();
  gemm.set_autotune_workspace_size(static_cast<int64_t>(workspace_bytes));
  if (matmul.xla_position().workspace_limit_bytes() == workspace_bytes)
    gemm.set_algorithm(matmul.xla_position().index());
  int64_t version = 0;
  for (const absl::string_view part : absl::StrSplit(matmul.library().version(), '.')) {
    if (int number = 0; absl::SimpleAtoi(part, &number)) version = 100 * version + number;
  }
  gemm.mutable_algorithm_proto()->set_library_version(version);
  v1::XlaLtAlgorithm::CublasLt& exact = *gemm.mutable_algorithm_proto()->mutable_cublaslt();
  const auto knob = [&](LtKnob which) {
    return static_cast<int32_t>(KnobOr(matmul.algorithm(), which, 0));
  };
  exact.set_algo_id(static_cast<int32_t>(matmul.algorithm().algo_id()));
  exact.set_tile_id(knob(kLtTile));
  exact.set_split_k(knob(kLtSplitK));
  exact.set_reduction_scheme(knob(kLtReduction));
  exact.set_cta_swizzling(knob(kLtSwizzle));
  exact.set_custom_option(knob(kLtCustomOption));
  exact.set_stages_id(knob(kLtStages));
  exact.set_inner_shape_id(knob(kLtInnerShape));
  exact.set_cluster_shape_id(knob(kLtClusterShape));
  exact.set_numerical_impl_flags(static_cast<int64_t>(matmul.numerical_flags()));
  return result;
}

absl::StatusOr<std::string> AsText(const v1::EncodedXlaResult& encoded) {
  if (encoded.has_text()) return encoded.text();
  ASSIGN_OR_RETURN(const Decoded decoded, Decode(encoded));
  if (!decoded.complete) return NotConvertible("binary");
  TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  if (!printer.PrintToString(decoded.result, &text)) return NotConvertible("binary");
  return text;
}

absl::StatusOr<std::string> AsBinary(const v1::EncodedXlaResult& encoded) {
  if (!encoded.has_text()) return encoded.binary();
  ASSIGN_OR_RETURN(const Decoded decoded, Decode(encoded));
  if (!decoded.complete) return NotConvertible("text");
  return decoded.result.SerializeAsString();
}

std::string CacheFileName(const v1::XlaKey& key) {
  return Digest(absl::StrCat("<key model='", key.device(), "', hlo='", key.hlo(),
                             "', version=", key.version(), ">")) +
         ".textproto";
}

}  // namespace autotune::xla
