#ifndef AUTOTUNE_SEARCH_KNOB_TABLE_H_
#define AUTOTUNE_SEARCH_KNOB_TABLE_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "autotune/search/gaussian_process.h"

namespace autotune {

// Holds algorithms as rows of numbers. The first column is the engine, and the others are the knobs
// on a log scale, so that sizes count by their ratio. An absent knob has a value of its own.
class KnobTable {
 public:
  void Add(int64_t engine, absl::Span<const std::pair<int64_t, int64_t>> knobs);

  // Chooses the columns that vary, and their scales, for PointsOf. Returns how many there are.
  int Rescale();
  Points PointsOf(absl::Span<const int> rows) const;

  // Returns, for each row, in how many columns it differs from the nearest of `others`.
  std::vector<uint8_t> DistancesFrom(absl::Span<const int> others) const;

 private:
  struct Column {
    std::vector<float> values;
    // Rescale sets these two.
    float least = 0;
    float range = 0;
  };

  std::vector<Column> columns_{1};
  absl::flat_hash_map<int64_t, size_t> column_of_knob_;
  std::vector<size_t> varying_;
};

}  // namespace autotune

#endif  // AUTOTUNE_SEARCH_KNOB_TABLE_H_
