// The order in which the sweep tries a matmul's tiles, split counts and custom options. The rules
// here decide what comes first, and leave nothing out.
#ifndef AUTOTUNE_CUBLASLT_SPACE_H_
#define AUTOTUNE_CUBLASLT_SPACE_H_

#include <cstdint>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"

namespace autotune::cublaslt {

// In both lists, the tiles most like a suggested one come first.
struct Tiles {
  std::vector<int64_t> fitting;
  // These tiles are over twice the size of the result, either way round, although the id has
  // smaller ones.
  std::vector<int64_t> oversized;
};
Tiles SortTiles(const std::vector<int64_t>& tiles, const std::vector<int64_t>& suggested, int64_t m,
                int64_t n);

// Past this count, a slice of K would be shorter than one tensor core instruction.
int64_t MostSplits(int64_t k);

// Every count up to 64 is in exactly one of these lists, as are the larger powers of two, as far as
// MostSplits allows.
struct SplitCounts {
  // These counts just fill the GPU.
  std::vector<int64_t> likeliest;
  // These counts often win. With the negative ones among them, the library divides K by itself.
  std::vector<int64_t> usual;
  std::vector<int64_t> others;
};
// The kernel's blocks fill the GPU `waves` times when it is unsplit; 0 means that this is not
// known. The counts in `suggested` are usual ones.
SplitCounts SplitCountsFor(double waves, int64_t k, const std::set<int64_t>& suggested);

// Goes through the custom options of an id that has too many to try them all. It starts at the
// options that are known, and moves outward from each one that turns out to be valid: to those
// that differ in one bit, and to the kReach on either side.
class OptionWalk {
 public:
  static constexpr int64_t kReach = 256;

  // The options run from 0 to `count` - 1. Option 0 always counts as known.
  OptionWalk(int64_t count, const std::set<int64_t>& known);

  // Returns the untried option that is nearest to a known one, or nothing once the walk has ended.
  std::optional<int64_t> Next();
  void MarkValid(int64_t option);

 private:
  const int64_t count_;
  // Each entry is a distance and an option, so that the nearest option comes first.
  std::set<std::pair<int64_t, int64_t>> waiting_;
  absl::flat_hash_set<int64_t> tried_;
};

}  // namespace autotune::cublaslt

#endif  // AUTOTUNE_CUBLASLT_SPACE_H_
