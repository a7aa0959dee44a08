#include "autotune/cublaslt/variants.h"

#include <array>
#include <utility>

#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/space.h"
#include "autotune/problem/knob_space.h"

namespace autotune::cublaslt {
namespace {

// The scheme that keeps full precision comes first.
constexpr std::array<int64_t, 3> kSchemes = {CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE,
                                             CUBLASLT_REDUCTION_SCHEME_INPLACE,
                                             CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE};
constexpr std::array<int64_t, 4> kSmallClusters = {
    CUBLASLT_CLUSTER_SHAPE_AUTO, CUBLASLT_CLUSTER_SHAPE_1x1x1, CUBLASLT_CLUSTER_SHAPE_2x1x1,
    CUBLASLT_CLUSTER_SHAPE_1x2x1};
// Published algorithms have the modes 0 and 1. An id that checks the knob is asked for a few more.
constexpr int64_t kKnownSchedulings = 2;
constexpr int64_t kMostSchedulings = 4;

const std::vector<int64_t>& AllClusters() {
  static const std::vector<int64_t> kClusters = [] {
    std::vector<int64_t> all = {CUBLASLT_CLUSTER_SHAPE_AUTO};  // 1 is unassigned.
    for (int64_t shape = 2; shape < CUBLASLT_CLUSTER_SHAPE_END; ++shape) all.push_back(shape);
    return all;
  }();
  return kClusters;
}

std::vector<Knobs> Splits(const Capabilities& caps, const std::vector<int64_t>& counts,
                          size_t most_schemes = kSchemes.size()) {
  std::vector<Knobs> splits;
  for (const int64_t scheme : kSchemes) {
    if (!caps.splits_k || (caps.reduction_mask & scheme) == 0) continue;
    for (const int64_t count : counts)
      splits.push_back({{kLtSplitK, count}, {kLtReduction, scheme}});
    if (--most_schemes == 0) break;
  }
  return splits;
}

KnobSpace Swizzles(const Capabilities& caps) {
  KnobSpace swizzles;
  if (caps.swizzles) swizzles.Add(kLtSwizzle, {0, 1});
  return swizzles;
}

// Adds the change that leaves a shape's own split as it is.
std::vector<Knobs> AndUnchanged(std::vector<Knobs> splits) {
  splits.emplace(splits.begin());
  return splits;
}

}  // namespace

Knobs PlainKernel(int64_t tile, int64_t stages, int64_t option) {
  return {{kLtTile, tile},   {kLtStages, stages}, {kLtCustomOption, option}, {kLtSplitK, 1},
          {kLtReduction, 0}, {kLtSwizzle, 0},     {kLtInnerShape, 0},        {kLtClusterShape, 0}};
}

VariantFinder::VariantFinder(const Explorer& explorer, int64_t k, bool has_clusters,
                             const std::vector<v1::AlgorithmProto>& suggested)
    : explorer_(explorer), k_(k), has_clusters_(has_clusters) {
  for (const v1::AlgorithmProto& algorithm : suggested) {
    suggested_splits_.insert(KnobOr(algorithm, kLtSplitK, 1));
    if (const int64_t mode = KnobOr(algorithm, kLtScheduling, -1); mode >= 0)
      suggested_schedulings_.emplace(algorithm.algo_id(), mode);
  }
}

// An id that takes a meaningless value ignores the knob, and would be timed many times over.
bool VariantFinder::Heeds(int64_t id, const Knobs& valid, LtKnob knob) const {
  return !explorer_.Try(id, Overlay(valid, {{knob, 255}}));
}

std::vector<Explorer::Valid> VariantFinder::TryClusters(int64_t id, const Knobs& kernel,
                                                        absl::Span<const int64_t> clusters) const {
  std::vector<Explorer::Valid> shapes;
  Knobs knobs = kernel;
  for (const int64_t cluster : has_clusters_ ? clusters : clusters.first(1)) {
    knobs[kLtClusterShape] = cluster;
    auto valid = explorer_.Try(id, knobs);
    if (!valid) continue;
    shapes.push_back(*std::move(valid));
    if (shapes.size() == 1 && !Heeds(id, knobs, kLtClusterShape)) break;
  }
  return shapes;
}

// A kernel that is valid with no cluster may yet be when it is split, or with an inner shape.
std::vector<Explorer::Valid> VariantFinder::ValidClusters(const Capabilities& caps,
                                                          const Knobs& kernel, bool sparse) const {
  if (!sparse || !TryClusters(caps.id, kernel, kSmallClusters).empty()) {
    if (auto shapes = TryClusters(caps.id, kernel, AllClusters()); !shapes.empty()) return shapes;
  }
  if (sparse) return {};
  std::vector<Knobs> guesses = Splits(caps, {2, -1});
  for (int64_t inner = 1; inner < CUBLASLT_MATMUL_INNER_SHAPE_END; ++inner) {
    guesses.push_back({{kLtInnerShape, inner}});
  }
  for (const Knobs& guess : guesses) {
    const Knobs changed = Overlay(kernel, guess);
    if (!TryClusters(caps.id, changed, kSmallClusters).empty())
      return TryClusters(caps.id, changed, AllClusters());
  }
  return {};
}

std::vector<Shape> VariantFinder::FindShapes(const Capabilities& caps, const Knobs& kernel,
                                             bool sparse, std::vector<v1::Candidate>& found) const {
  std::vector<Shape> shapes;
  for (Explorer::Valid& valid : ValidClusters(caps, kernel, sparse)) {
    Knobs knobs = KnobsOf(valid.candidate.algorithm());
    const auto splits = static_cast<double>(std::max<int64_t>(knobs.at(kLtSplitK), 1));
    shapes.push_back({caps.id, std::move(knobs), valid.waves / splits});
    found.push_back(std::move(valid.candidate));
  }
  for (const Shape& shape : shapes) {
    TryAll(shape, Splits(caps, SplitCountsFor(shape.waves, k_, {}).likeliest, 1), {{}},
           /*every_scheduling=*/false, found);
  }
  return shapes;
}

std::vector<Knobs> VariantFinder::Schedulings(const Shape& shape, bool negative_split) const {
  std::vector<Knobs> changes(1);
  const absl::StatusOr<int64_t> own = KnobOf(explorer_.Sweepable(shape.id)->algo, kLtScheduling);
  if (!own.ok()) return changes;
  // On a GB10, the winners with a negative split count have the other mode than the rest.
  const int64_t modes = Heeds(shape.id, shape.knobs, kLtScheduling) ? kMostSchedulings
                        : negative_split                            ? kKnownSchedulings
                                                                    : 0;
  for (int64_t mode = 0; mode < kMostSchedulings; ++mode) {
    if (mode != *own && (mode < modes || suggested_schedulings_.contains({shape.id, mode})))
      changes.push_back({{kLtScheduling, mode}});
  }
  return changes;
}

void VariantFinder::TryAll(const Shape& shape, const std::vector<Knobs>& splits,
                           const std::vector<Knobs>& others, bool every_scheduling,
                           std::vector<v1::Candidate>& found) const {
  const std::vector<Knobs> for_plain =
      every_scheduling ? Schedulings(shape, /*negative_split=*/false) : std::vector<Knobs>(1);
  for (const Knobs& split : splits) {
    const Knobs base = Overlay(shape.knobs, split);
    for (const Knobs& scheduling :
         base.at(kLtSplitK) < 0 ? Schedulings(shape, /*negative_split=*/true) : for_plain) {
      for (const Knobs& other : others) {
        if (auto valid = explorer_.Try(shape.id, Overlay(Overlay(base, scheduling), other)))
          found.push_back(std::move(valid->candidate));
      }
    }
  }
}

std::vector<v1::Candidate> VariantFinder::UsualVariants(const Shape& shape) const {
  const Capabilities& caps = *explorer_.Sweepable(shape.id);
  const std::vector<Knobs> splits =
      Splits(caps, SplitCountsFor(shape.waves, k_, suggested_splits_).usual, 1);
  std::vector<v1::Candidate> found;
  TryAll(shape, caps.swizzles ? AndUnchanged(splits) : splits, Swizzles(caps).All(),
         /*every_scheduling=*/false, found);
  return found;
}

std::vector<v1::Candidate> VariantFinder::AllVariants(const Shape& shape) const {
  const Capabilities& caps = *explorer_.Sweepable(shape.id);
  KnobSpace others = Swizzles(caps);
  if (Heeds(shape.id, shape.knobs, kLtInnerShape)) {
    std::vector<int64_t> inner_shapes;
    for (int64_t inner = 0; inner < CUBLASLT_MATMUL_INNER_SHAPE_END; ++inner) {
      if (explorer_.Try(shape.id, Overlay(shape.knobs, {{kLtInnerShape, inner}})))
        inner_shapes.push_back(inner);
    }
    others.Add(kLtInnerShape, std::move(inner_shapes));
  }
  auto [counts, usual, rest] = SplitCountsFor(shape.waves, k_, suggested_splits_);
  counts.insert(counts.end(), usual.begin(), usual.end());
  counts.insert(counts.end(), rest.begin(), rest.end());
  std::vector<v1::Candidate> found;
  TryAll(shape, AndUnchanged(Splits(caps, counts)), others.All(), /*every_scheduling=*/true, found);
  return found;
}

}  // namespace autotune::cublaslt
