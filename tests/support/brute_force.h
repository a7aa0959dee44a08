// Every valid config of a library, found by trying whole products of knobs and with none of the
// sweeps' code. Tests and the GPU bundle hold the sweeps against it.
#ifndef AUTOTUNE_TESTS_SUPPORT_BRUTE_FORCE_H_
#define AUTOTUNE_TESTS_SUPPORT_BRUTE_FORCE_H_

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/cudnn/graph.h"

namespace autotune {

// The keys of the configs that give a plan, of the precompiled engines that keep the inputs'
// precision. Knobs of over 1,000 values take `splits`, and the buffer count 1, 2 or the slices
// less one. Clusters go up to `widest_cluster`.
absl::StatusOr<std::set<std::string>> BruteForceCudnn(const v1::Convolution& conv,
                                                      const cudnn::Site& site,
                                                      const std::vector<int64_t>& splits,
                                                      int64_t widest_cluster);

}  // namespace autotune

#endif  // AUTOTUNE_TESTS_SUPPORT_BRUTE_FORCE_H_
