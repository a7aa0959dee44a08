#include "autotune/problem/known_bad.h"

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/data_type.h"
#include "autotune/problem/device.h"

namespace autotune {
namespace {

using Version = std::array<int, 3>;
constexpr Version kAlways = {0, 0, 0};
constexpr Version kNotFixed = {std::numeric_limits<int>::max(), 0, 0};
constexpr Version kCublasOfCuda13Point2 = {13, 3, 0};
constexpr int64_t kNvjet = 66;

// The range includes both ends.
struct Capabilities {
  int min = 0;
  int max = std::numeric_limits<int>::max();
};

struct CandidateFacts {
  const Problem& problem;
  const v1::Device& device;
  const v1::AlgorithmProto& algorithm;
};

struct Rule {
  const char* library;
  Version since = kAlways;
  Version fixed_in = kNotFixed;
  Capabilities capabilities = {};
  // For cuDNN: the unfused graph that `algo_id` is an engine of. Each graph has its own numbering.
  std::optional<v1::Convolution::Direction> graph = std::nullopt;
  int64_t algo_id;
  // This is null if the fields above describe the fault fully.
  bool (*applies)(const CandidateFacts&) = nullptr;
  const char* reason;
};

bool DropsEndOfK(const CandidateFacts& facts) {
  const v1::Matmul& matmul = facts.problem.matmul();
  const int64_t splits = KnobOr(facts.algorithm, kLtSplitK, 1);
  const int64_t stage = IsFp8(matmul.a().type()) ? 128 : 64;
  return splits > 1 && matmul.k() % splits != 0 && matmul.k() / splits % stage == 0;
}

bool WideClusterUnderMps(const CandidateFacts& facts) {
  // The cublasLtClusterShape_t values of 1, 2 or 3 blocks. "Auto" may pick a wide one.
  constexpr std::array<int64_t, 5> kNarrow = {2, 3, 5, 17, 32};
  const v1::DataType type = facts.problem.matmul().a().type();
  return facts.device.partial_mps() && (type == v1::F16 || type == v1::BF16 || IsFp8(type)) &&
         std::ranges::count(kNarrow, KnobOr(facts.algorithm, kLtClusterShape, 0)) == 0;
}

bool AccumulatesScaledC(const CandidateFacts& facts) {
  return facts.problem.matmul().accumulate() && facts.problem.matmul().c().scaled();
}

bool LeadingBytesOverflow(const CandidateFacts& facts) {
  return std::ranges::any_of(
      std::array{Operand::kA, Operand::kB, Operand::kC, Operand::kD}, [&](Operand operand) {
        const v1::Matmul::Matrix& matrix = MatrixOf(facts.problem.matmul(), operand);
        return matrix.leading_dimension() * TypeBytes(matrix.type()) >
               std::numeric_limits<int32_t>::max();
      });
}

bool HasThreeSpatialDimensions(const CandidateFacts& facts) {
  return facts.problem.convolution().spatial_size() == 3;
}

bool InXlaErrata(const CandidateFacts& facts) {
  const auto knob = [&](int64_t type) { return KnobOr(facts.algorithm, type, -1); };
  const bool first = knob(2) == 2 && knob(5) == 0;
  const bool second = knob(2) == 1 && knob(5) == 1;
  return (first || second) && knob(4) == 3 && knob(6) == 0 && knob(7) == 0;
}

// The fault is in a cuBLASLt kernel that these engines call: seen in 13.5.1, and said to be fixed
// in 13.6.1. A convolution's answer is filed under cuDNN's version alone, so the caller's cuBLAS is
// unknown, and the rule holds whichever one the tuner has.
constexpr Rule IllegalAccessOnSm120(v1::Convolution::Direction graph, int64_t engine) {
  return {
      .library = kCudnn,
      .since = {9, 23, 0},
      .capabilities = {120, 120},
      .graph = graph,
      .algo_id = engine,
      .reason = "it makes illegal memory accesses with some cuBLAS versions (PyTorch PR 190112)"};
}

constexpr auto kRules = std::to_array<Rule>({
    {.library = kCublasLt,
     .since = {12, 6, 3},
     .capabilities = {.min = 90},
     .algo_id = kNvjet,
     .applies = DropsEndOfK,
     .reason = "this split-K drops the end of K (NVIDIA issue 6580689)"},
    {.library = kCublasLt,
     .since = {12, 6, 3},
     .capabilities = {90, 90},
     .algo_id = kNvjet,
     .applies = WideClusterUnderMps,
     .reason = "clusters of 4 or more give wrong results under partial MPS (NVIDIA issue 6862950)"},
    {.library = kCublasLt,
     .fixed_in = kCublasOfCuda13Point2,
     .capabilities = {.min = 90},
     .algo_id = kNvjet,
     .applies = AccumulatesScaledC,
     .reason = "fp8 with beta hangs when the scale of C is 0 (fixed in CUDA 13.2)"},
    {.library = kCublasLt,
     .fixed_in = kCublasOfCuda13Point2,
     .capabilities = {.min = 90},
     .algo_id = kNvjet,
     .applies = LeadingBytesOverflow,
     .reason = "a leading dimension in bytes overflows int32 (fixed in CUDA 13.2)"},
    {.library = kCudnn,
     .graph = v1::Convolution::FORWARD,
     .algo_id = 42,
     .applies = InXlaErrata,
     .reason = "these knobs are on XLA's errata list"},
    // Reported for a huge bf16 tensor, but the sizes, types and devices it spares are not known.
    {.library = kCudnn,
     .since = {9, 8, 0},
     .fixed_in = {9, 15, 0},
     .graph = v1::Convolution::FORWARD,
     .algo_id = 23,
     .applies = HasThreeSpatialDimensions,
     .reason = "it gives wrong results in 3-D (PyTorch issue 163539; fixed in cuDNN 9.15)"},
    {.library = kCudnn,
     .graph = v1::Convolution::BACKWARD_INPUT,
     .algo_id = 23,
     .applies = HasThreeSpatialDimensions,
     .reason = "it has numerical faults in 3-D (PyTorch PR 171747)"},
    // The check compares values with a tolerance, so it passes this one. Seen only on sm_86, and a
    // ban on Hopper makes depthwise models several times slower (PyTorch PR 189207).
    {.library = kCudnn,
     .since = {9, 23, 1},
     .fixed_in = {9, 24, 0},
     .capabilities = {86, 86},
     .graph = v1::Convolution::FORWARD,
     .algo_id = 5,
     .reason = "its results vary from run to run (PyTorch PR 188318; fixed in cuDNN 9.24)"},
    IllegalAccessOnSm120(v1::Convolution::FORWARD, 58),
    IllegalAccessOnSm120(v1::Convolution::BACKWARD_INPUT, 63),
    IllegalAccessOnSm120(v1::Convolution::BACKWARD_FILTER, 63),
});

Version ParseVersion(absl::string_view text) {
  Version version = kAlways;
  size_t index = 0;
  for (const absl::string_view part : absl::StrSplit(text, '.')) {
    if (index == version.size() || !absl::SimpleAtoi(part, &version[index])) break;
    ++index;
  }
  return version;
}

bool IsUnfused(const v1::Convolution& conv, v1::Convolution::Direction direction) {
  return conv.direction() == direction && !conv.has_fusion();
}

}  // namespace

std::optional<std::string> KnownBad(const Problem& problem, const v1::Device& device,
                                    const v1::AlgorithmProto& algorithm) {
  for (const Rule& rule : kRules) {
    if (rule.algo_id != algorithm.algo_id()) continue;
    if (rule.graph.has_value() && !IsUnfused(problem.convolution(), *rule.graph)) continue;
    const v1::Library* library = DefaultLibrary(problem, device);
    if (library == nullptr || library->name() != rule.library) continue;
    const Version version = ParseVersion(library->version());
    if (version >= rule.since && version < rule.fixed_in &&
        device.compute_capability() >= rule.capabilities.min &&
        device.compute_capability() <= rule.capabilities.max &&
        (rule.applies == nullptr || rule.applies({problem, device, algorithm}))) {
      return rule.reason;
    }
  }
  return std::nullopt;
}

}  // namespace autotune
