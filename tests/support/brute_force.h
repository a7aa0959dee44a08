// Every valid config of a library, found by trying whole products of knobs and with none of the
// sweeps' code. Tests and the GPU bundle hold the sweeps against it.
#ifndef AUTOTUNE_TESTS_SUPPORT_BRUTE_FORCE_H_
#define AUTOTUNE_TESTS_SUPPORT_BRUTE_FORCE_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/cublaslt/descriptors.h"
#include "autotune/cudnn/graph.h"

namespace autotune {

// The keys of the configs that give a plan, of the precompiled engines that keep the inputs'
// precision. Knobs of over 1,000 values take `splits`, and the buffer count 1, 2 or the slices
// less one. Clusters go up to `widest_cluster`.
absl::StatusOr<std::set<std::string>> BruteForceCudnn(const v1::Convolution& conv,
                                                      const cudnn::Site& site,
                                                      const std::vector<int64_t>& splits,
                                                      int64_t widest_cluster);

struct LtCount {
  // Valid unsplit configs, one for each tile, stage count, option and cluster shape.
  int64_t kernels = 0;
  // Of those, the ones that leave part of the GPU idle.
  int64_t under_one_wave = 0;
  int64_t checks = 0;
  // False for an id whose later options were left out, since they would take over a million checks.
  bool whole = true;
  // The values that some valid config has, of the knobs that no capability describes. A knob that
  // the id ignores has none.
  std::set<int64_t> clusters, options, negative_splits, schedulings;
};
absl::StatusOr<LtCount> BruteForceCublasLt(cublasLtHandle_t handle,
                                           const cublaslt::Descriptors& descriptors, int id);

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_BRUTE_FORCE_H_
