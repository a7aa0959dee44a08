// Finds the stored results that resemble a problem's. Thread safety and errors are the store's.
#ifndef STORAGE_SQLITE_NEIGHBOURS_H_
#define STORAGE_SQLITE_NEIGHBOURS_H_

#include <vector>

#include "absl/status/statusor.h"
#include "autotune/problem/problem.h"
#include "autotune/problem/result_key.h"
#include "storage/sqlite/store.h"

namespace autotune {

enum class Similarity : uint8_t {
  // Algorithms mean the same in both problems. cuDNN numbers each direction's engines differently.
  kSameVariety,
  kOnlySizesDiffer,
};

// Returns up to `count` other problems tuned on the device, library version and cache state of
// `key`, the nearest first. In a large store it sees only the 2,000 keys to either side of `key`.
absl::StatusOr<std::vector<v1::TuningResult>> NeighboursOf(Store& store, const Problem& problem,
                                                           const ResultKey& key,
                                                           Similarity similarity, size_t count);

// Returns whether a problem has been searched that differs from this one in one size, by a factor
// of 2 at most.
absl::StatusOr<bool> IsInSearchedFamily(Store& store, const Problem& problem, const ResultKey& key);

// Returns the results for the same matmul on buffers of another alignment, where the library has
// the same candidates for both. Noisy ones are left out.
absl::StatusOr<std::vector<v1::TuningResult>> TwinsOf(Store& store, const Problem& problem,
                                                      const ResultKey& key);

// Returns up to `count` results for the same problem and library: in the other cache state, then
// from other versions on its device, then from other devices.
absl::StatusOr<std::vector<v1::TuningResult>> CounterpartsOf(Store& store, const ResultKey& key,
                                                             size_t count);

}  // namespace autotune

#endif  // STORAGE_SQLITE_NEIGHBOURS_H_
