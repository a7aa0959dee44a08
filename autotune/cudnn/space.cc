#include "autotune/cudnn/space.h"

#include <algorithm>
#include <utility>

namespace autotune::cudnn {
namespace {

// cuDNN's header marks this knob deprecated, but engines still have it.
constexpr int64_t kSplitK = 0;
// A knob that the header does not know is taken for a count if it has more values than this.
constexpr int64_t kMostValues = 1000;
// In a space this small, every variant is a probe.
constexpr int64_t kSmallSpace = 512;

bool IsCount(const KnobRange& range) {
  return IsSplitCount(range.type) ||
         (range.maximum - range.minimum) / std::max<int64_t>(range.step, 1) > kMostValues;
}

std::vector<int64_t> Within(const KnobRange& range, std::set<int64_t> values) {
  values.insert(range.minimum);
  return {values.lower_bound(range.minimum), values.upper_bound(range.maximum)};
}

std::vector<int64_t> ValuesOf(const KnobRange& range, std::set<int64_t> more_splits) {
  std::set<int64_t> values;
  if (IsCount(range)) {
    values = std::move(more_splits);
    for (int bit = 0; bit < 32; ++bit) values.insert(int64_t{1} << bit);
  } else {
    const int64_t step = std::max<int64_t>(range.step, 1);
    for (int64_t value = range.minimum; value <= range.maximum; value += step) values.insert(value);
  }
  return Within(range, std::move(values));
}

// cuDNN's own picks have one buffer, or one for each slice but the last.
std::vector<Knobs> WithBuffers(const std::vector<Knobs>& variants, const KnobRange& buffers) {
  std::vector<Knobs> all;
  for (Knobs variant : variants) {
    const auto slices = variant.find(CUDNN_KNOB_TYPE_SPLIT_K_SLC);
    const int64_t most = slices == variant.end() ? 1 : slices->second - 1;
    for (const int64_t count : Within(buffers, {1, 2, most})) {
      variant[buffers.type] = count;
      all.push_back(variant);
    }
  }
  return all;
}

}  // namespace

bool IsSplitCount(int64_t knob) { return knob == kSplitK || knob == CUDNN_KNOB_TYPE_SPLIT_K_SLC; }

EngineSpace SpaceOf(const std::vector<KnobRange>& ranges, const std::set<int64_t>& more_splits) {
  EngineSpace space;
  KnobSpace divisions;
  // Some kernels are valid only once they divide the work, so each knob is probed at 1 and at 2.
  // The first probe splits K in two, which finds those kernels as well as the usual ones.
  KnobSpace probes;
  const KnobRange* buffers = nullptr;
  for (const KnobRange& range : ranges) {
    if (range.type == CUDNN_KNOB_TYPE_SPLIT_K_BUF) {
      buffers = &range;
    } else if (range.type == CUDNN_KNOB_TYPE_REDUCTION_MODE) {
      divisions.Add(range.type, ValuesOf(range, {}));
      probes.Add(range.type, ValuesOf(range, {}));
    } else if (IsCount(range) || range.type == CUDNN_KNOB_TYPE_TILE_CGA_M ||
               range.type == CUDNN_KNOB_TYPE_TILE_CGA_N) {
      divisions.Add(range.type, ValuesOf(range, more_splits));
      std::vector<int64_t> values = Within(range, {1, 2});
      if (IsSplitCount(range.type)) std::ranges::reverse(values);
      probes.Add(range.type, std::move(values));
    } else {
      space.kernels.Add(range.type, ValuesOf(range, {}));
    }
  }
  space.variants = divisions.All();
  space.probes = probes.All();
  if (buffers != nullptr) {
    space.variants = WithBuffers(space.variants, *buffers);
    for (Knobs& probe : space.probes) probe[buffers->type] = Within(*buffers, {1}).back();
  }
  if (space.kernels.size() * std::ssize(space.variants) <= kSmallSpace) {
    space.probes = space.variants;
  }
  return space;
}

}  // namespace autotune::cudnn
