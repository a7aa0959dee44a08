#include "autotune/cublaslt/algorithm.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/problem/device.h"

namespace autotune::cublaslt {
namespace {

using Names = std::map<int64_t, const char*>;

struct KnobSpec {
  LtKnob knob;
  int attribute;
  const char* name;
};

constexpr auto kKnobs = std::to_array<KnobSpec>({
    {kLtTile, CUBLASLT_ALGO_CONFIG_TILE_ID, "tile"},
    {kLtStages, CUBLASLT_ALGO_CONFIG_STAGES_ID, "stages"},
    {kLtClusterShape, CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, "cluster"},
    {kLtSplitK, CUBLASLT_ALGO_CONFIG_SPLITK_NUM, "split_k"},
    {kLtReduction, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, "reduction"},
    {kLtSwizzle, CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, "swizzle"},
    {kLtCustomOption, CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, "option"},
    {kLtInnerShape, CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, "inner"},
    {kLtScheduling, 10, "scheduling"},
});
static_assert(std::ranges::all_of(kKnobs, [](const KnobSpec& spec) {
  return +spec.knob == +spec.attribute;
}));
using Words = std::array<int32_t, sizeof(cublasLtMatmulAlgo_t) / sizeof(int32_t)>;

static_assert(std::endian::native == std::endian::little,
              "a narrow knob is the start of an int32_t");

std::string ValueName(LtKnob knob, int64_t value) {
  static const std::map<LtKnob, Names> kNames = {
      {kLtTile,
       {
#include "autotune/names/CUBLASLT_MATMUL_TILE.inc"
       }},
      {kLtStages,
       {
#include "autotune/names/CUBLASLT_MATMUL_STAGES.inc"
       }},
      {kLtClusterShape,
       {
#include "autotune/names/CUBLASLT_CLUSTER_SHAPE.inc"
       }},
      {kLtReduction,
       {{CUBLASLT_REDUCTION_SCHEME_INPLACE, "in_place"},
        {CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE, "compute_type"},
        {CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, "output_type"}}}};
  return kNames.contains(knob) && kNames.at(knob).contains(value) ? kNames.at(knob).at(value)
                                                                  : absl::StrCat(value);
}

// The value is signed, since split-K may be negative.
absl::StatusOr<int32_t> GetConfig(const cublasLtMatmulAlgo_t& algo, int attribute, size_t bytes) {
  int32_t value = 0;
  size_t written = 0;
  RETURN_IF_ERROR(Check(cublasLtMatmulAlgoConfigGetAttribute(
                            &algo, static_cast<cublasLtMatmulAlgoConfigAttributes_t>(attribute),
                            &value, bytes, &written),
                        "cublasLtMatmulAlgoConfigGetAttribute"));
  return value;
}

}  // namespace

absl::Status SetKnob(int64_t knob, int64_t value, cublasLtMatmulAlgo_t& algo) {
  const auto narrow = static_cast<int32_t>(value);
  if (const int64_t word = knob - kLtFirstWord;
      narrow == value && word >= 0 && word < std::ssize(Words())) {
    auto words = std::bit_cast<Words>(algo);
    words[word] = narrow;
    algo = std::bit_cast<cublasLtMatmulAlgo_t>(words);
    return absl::OkStatus();
  }
  const auto* spec = std::ranges::find(kKnobs, knob, &KnobSpec::knob);
  if (spec == kKnobs.end() || narrow != value ||
      (LtKnobBytes(knob) == 2 && static_cast<uint16_t>(value) != value)) {
    return Invalid("cuBLASLt has no knob ", knob, " with the value ", value);
  }
  return Check(cublasLtMatmulAlgoConfigSetAttribute(
                   &algo, static_cast<cublasLtMatmulAlgoConfigAttributes_t>(spec->attribute),
                   &narrow, LtKnobBytes(knob)),
               "cublasLtMatmulAlgoConfigSetAttribute");
}

absl::Status SetKnobs(const Knobs& knobs, cublasLtMatmulAlgo_t& algo) {
  for (const auto& [knob, value] : knobs) RETURN_IF_ERROR(SetKnob(knob, value, algo));
  return absl::OkStatus();
}

absl::StatusOr<int64_t> IdOf(const cublasLtMatmulAlgo_t& algo) {
  return GetConfig(algo, CUBLASLT_ALGO_CONFIG_ID, sizeof(int32_t));
}

absl::StatusOr<int64_t> KnobOf(const cublasLtMatmulAlgo_t& algo, LtKnob knob) {
  const auto* spec = std::ranges::find(kKnobs, knob, &KnobSpec::knob);
  if (spec == kKnobs.end()) return Invalid("cuBLASLt has no knob ", knob);
  return GetConfig(algo, spec->attribute, LtKnobBytes(knob));
}

absl::StatusOr<v1::AlgorithmProto> AlgorithmOf(const cublasLtMatmulAlgo_t& algo,
                                               const cublasLtMatmulAlgo_t& initial) {
  ASSIGN_OR_RETURN(const int64_t id, IdOf(algo));
  Knobs knobs;
  for (const KnobSpec& spec : kKnobs) {
    // An older library may lack the undocumented attribute.
    const absl::StatusOr<int64_t> value = KnobOf(algo, spec.knob);
    if (spec.knob == kLtScheduling && (!value.ok() || value == KnobOf(initial, spec.knob)))
      continue;
    ASSIGN_OR_RETURN(knobs[spec.knob], value);
  }
  cublasLtMatmulAlgo_t rebuilt = initial;
  RETURN_IF_ERROR(SetKnobs(knobs, rebuilt));
  const auto wanted = std::bit_cast<Words>(algo);
  const auto got = std::bit_cast<Words>(rebuilt);
  for (int word = 0; word < std::ssize(wanted); ++word) {
    if (got[word] != wanted[word]) knobs[kLtFirstWord + word] = wanted[word];
  }
  return MakeAlgorithm(id, knobs, 0);
}

absl::StatusOr<cublasLtMatmulAlgo_t> InitAlgo(cublasLtHandle_t handle, const Types& types,
                                              int64_t id) {
  cublasLtMatmulAlgo_t algo{};
  RETURN_IF_ERROR(Check(cublasLtMatmulAlgoInit(handle, types.compute, types.scale, types.a, types.b,
                                               types.c, types.d, static_cast<int>(id), &algo),
                        "cublasLtMatmulAlgoInit"));
  return algo;
}

cublasStatus_t CheckAlgo(cublasLtHandle_t handle, const Descriptors& descriptors,
                         const cublasLtMatmulAlgo_t& algo, Needs& needs) {
  cublasLtMatmulHeuristicResult_t result{};
  const cublasStatus_t status =
      cublasLtMatmulAlgoCheck(handle, descriptors.operation(), descriptors.a(), descriptors.b(),
                              descriptors.c(), descriptors.d(), &algo, &result);
  needs = {result.workspaceSize, result.wavesCount};
  return status != CUBLAS_STATUS_SUCCESS ? status : result.state;
}

absl::StatusOr<ReadyAlgo> MakeAlgo(cublasLtHandle_t handle, const Descriptors& descriptors,
                                   const v1::AlgorithmProto& algorithm) {
  ASSIGN_OR_RETURN(cublasLtMatmulAlgo_t algo,
                   InitAlgo(handle, descriptors.types(), algorithm.algo_id()));
  RETURN_IF_ERROR(SetKnobs(KnobsOf(algorithm), algo));
  Needs needs{};
  RETURN_IF_ERROR(Check(CheckAlgo(handle, descriptors, algo, needs), "cublasLtMatmulAlgoCheck"));
  return ReadyAlgo{algo, needs.workspace_bytes};
}

std::string Describe(const v1::AlgorithmProto& algorithm) {
  std::string text = absl::StrCat("algo ", algorithm.algo_id());
  for (const KnobSpec& spec : kKnobs) {
    const int64_t value = KnobOr(algorithm, spec.knob, 0);
    const bool is_default = spec.knob == kLtScheduling
                                ? !algorithm.tuning_knobs().contains(kLtScheduling)
                                : value == 0 || (spec.knob == kLtSplitK && value == 1);
    if (is_default) continue;
    absl::StrAppend(&text, " ", spec.name, "=", ValueName(spec.knob, value));
  }
  for (int word = 0; word < std::ssize(Words()); ++word) {
    if (const auto found = algorithm.tuning_knobs().find(kLtFirstWord + word);
        found != algorithm.tuning_knobs().end()) {
      absl::StrAppend(&text, " word", word, "=", found->second);
    }
  }
  return text;
}

std::optional<TileSize> SizeOfTile(int64_t tile) {
  const std::pair<std::string, std::string> sides = absl::StrSplit(ValueName(kLtTile, tile), 'x');
  TileSize size{};
  const bool named =
      absl::SimpleAtoi(sides.first, &size.rows) && absl::SimpleAtoi(sides.second, &size.columns);
  return named ? std::optional(size) : std::nullopt;
}

v1::Library LoadedLibrary() {
  const size_t version = cublasLtGetVersion();
  v1::Library library;
  library.set_name(kCublasLt);
  library.set_version(absl::StrCat(version / 10000, ".", version / 100 % 100, ".", version % 100));
  return library;
}

}  // namespace autotune::cublaslt
