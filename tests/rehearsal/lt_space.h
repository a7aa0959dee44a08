// Which configs of the card's cuBLASLt can run a matmul, and which of them its heuristics suggest.
#ifndef AUTOTUNE_TESTS_REHEARSAL_LT_SPACE_H_
#define AUTOTUNE_TESTS_REHEARSAL_LT_SPACE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/rehearsal/lt_ids.h"
#include "tests/rehearsal/lt_matmul.h"
#include "tests/rehearsal/timeline.h"

namespace rehearsal {

struct LtConfig {
  int32_t id = 0;
  uint32_t tile = 0, stages = 0, option = 0, reduction = 0, swizzle = 0;
  int32_t splits = 1;
  uint16_t inner_shape = 0, cluster = 0;
  // It is 1 in every algorithm that was dumped on an H100.
  uint16_t scheduling = 1;
};

// A config that can run a matmul.
struct LtKernel {
  LtConfig config;
  Tiling tiling;
  LtArithmetic arithmetic;
  int64_t workspace_bytes;
};
std::optional<LtKernel> KernelFor(const LtMatmul& matmul, const LtConfig& config);

// cuBLAS has heuristics of its own, which need not agree with cuBLASLt's.
enum class Heuristics : uint8_t { kCublasLt, kCublas };

// What the heuristics choose among, best first by a guess. As on real cards, the first is 0 to 15%
// behind the best of all configs on most shapes, and far behind on a few. A split that keeps its
// partial sums in the output type looks best.
std::vector<LtKernel> Suggestable(const LtMatmul& matmul, Heuristics heuristics);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_LT_SPACE_H_
