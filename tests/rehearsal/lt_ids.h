// The card's cuBLASLt algorithm ids. By default they follow what others have published of an H100:
//
//   66          f16, bf16 and fp8: 249 tiles, 8 options, 8 cluster shapes, split-K. It has every
//               published winner, and the size that was counted on an H200.
//   39          int8, with clusters, and a split count of -1
//   21, 23, 24  older tensor-core kernels, for alignments of 16, 4 and 2 bytes
//   31          f32 as TF32
//   0           any type and any alignment, without tensor cores
//   11 to 14, 16, 56  for results with one column or a few; 13 has 112 options
//   41          valid only with a cluster of 4x1
//   52          valid only when split; its split count of -1 needs the other scheduling mode
//   15, 67      millions of options, of which none is valid
//
// Of the ids other than 66 and 39, little more than the number is published. The rest is made up.
#ifndef AUTOTUNE_TESTS_REHEARSAL_LT_IDS_H_
#define AUTOTUNE_TESTS_REHEARSAL_LT_IDS_H_

#include <cublasLt.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace rehearsal {

// What one id offers. The setting "cublaslt_ids" is a list of objects with these keys.
struct LtFamily {
  int32_t id = 0;
  // What its input type must be; any, if empty.
  std::vector<cudaDataType_t> inputs;
  std::vector<uint32_t> tiles, stages;
  int32_t custom_options = 1;
  // Those of them that are valid; all, if absent.
  std::optional<std::vector<uint32_t>> valid_options;
  // None, if it does not split K.
  uint32_t reduction_mask = 0;
  std::vector<int32_t> negative_splits;
  bool needs_split = false;
  bool swizzles = false;
  // Of pointers, leading dimensions and batch strides.
  uint32_t alignment_bytes = 16;
  // Of the result.
  int64_t most_columns = INT64_MAX;
  uint64_t numerical_flags = CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA;
  double flops_per_us = 5e6;
  // The cluster shapes and the scheduling modes that it takes. With none, it ignores that knob.
  std::vector<uint16_t> clusters, schedulings;
  // Whether the heuristics know it.
  bool suggested = true;

  bool Takes(cudaDataType_t input) const;
};

// They are read from the settings once.
const std::vector<LtFamily>& LtFamilies();
// Null for an id that the card does not have.
const LtFamily* FindFamily(int32_t id);

struct LtSizes {
  double m, n;
};
// Both must be values that the header names.
LtSizes SizesOfTile(uint32_t tile);
LtSizes SizesOfCluster(uint16_t cluster);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_LT_IDS_H_
