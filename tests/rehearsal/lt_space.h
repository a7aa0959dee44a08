// The card's cuBLASLt algorithms. They are made up, in the size and form that is expected of an
// H100's:
//
//   66      f16, bf16 and fp8: 420 tiles, 1,270 pairs of tile and option, 9 cluster shapes, split-K
//   21      an older tensor-core family: 8 tiles, 4 stage counts, split-K, swizzle
//   31      f32 as TF32
//   0       any type and any alignment, without tensor cores
//   13      matrix times vector, with 112 options
//   41, 52  valid only with a cluster of 4x1, and only when split
//   15, 67  millions of options, of which none is valid
#ifndef AUTOTUNE_TESTS_REHEARSAL_LT_SPACE_H_
#define AUTOTUNE_TESTS_REHEARSAL_LT_SPACE_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "tests/rehearsal/lt_matmul.h"
#include "tests/rehearsal/timeline.h"

namespace rehearsal {

struct LtConfig {
  int32_t id = 0;
  uint32_t tile = 0, stages = 0, option = 0, reduction = 0, swizzle = 0;
  int32_t splits = 1;
  uint16_t inner_shape = 0, cluster = 0;
};

struct LtFamily {
  int32_t id;
  // What its input type must be; any, if empty.
  std::vector<cudaDataType_t> inputs;
  std::vector<uint32_t> tiles, stages;
  int32_t last_option = 0;
  // None, if it does not split K.
  uint32_t reduction_mask = 0;
  bool swizzles = false;
  // Of pointers and leading dimensions.
  uint32_t alignment_bytes = 16;
  uint64_t numerical_flags = CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA;
  double flops_per_us = 5e6;
  // The cluster shapes that it takes. With none, it ignores the knob.
  std::vector<uint16_t> clusters;
  // Whether the heuristics know it.
  bool suggested = true;

  bool Takes(cudaDataType_t input) const;
};

const std::vector<LtFamily>& LtFamilies();
// Null for an id that the card does not have.
const LtFamily* FindFamily(int32_t id);

// A config that can run a matmul.
struct LtKernel {
  LtConfig config;
  Tiling tiling;
  LtArithmetic arithmetic;
  int64_t workspace_bytes;
};
std::optional<LtKernel> KernelFor(const LtMatmul& matmul, const LtConfig& config);

// What the heuristics choose among, best first by a guess that is up to a fifth off. As on a real
// card, a split that keeps its partial sums in the output type looks best.
std::vector<LtKernel> Suggestable(const LtMatmul& matmul);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_LT_SPACE_H_
