#include "autotune/search/knob_table.h"

#include <algorithm>
#include <cmath>

namespace autotune {
namespace {

constexpr float kAbsentKnob = -0.5;

// A value is rarely negative, and then lies beyond an absent one.
float OnLogScale(int64_t value) {
  const auto number = static_cast<float>(value);
  return std::copysign(std::log2(1 + std::fabs(number)), number);
}

using ColumnView = Eigen::Map<const Eigen::ArrayXf>;

ColumnView ViewOf(const std::vector<float>& values) { return {values.data(), std::ssize(values)}; }

}  // namespace

void KnobTable::Add(int64_t engine, absl::Span<const std::pair<int64_t, int64_t>> knobs) {
  for (Column& column : columns_) column.values.push_back(kAbsentKnob);
  columns_[0].values.back() = OnLogScale(engine);
  for (const auto& [knob, value] : knobs) {
    const auto [entry, is_new] = column_of_knob_.try_emplace(knob, columns_.size());
    if (is_new) columns_.push_back({std::vector<float>(columns_[0].values.size(), kAbsentKnob)});
    columns_[entry->second].values.back() = OnLogScale(value);
  }
}

int KnobTable::Rescale() {
  // A map's order differs from process to process, and sums would round differently with it.
  std::vector<std::pair<int64_t, size_t>> order(column_of_knob_.begin(), column_of_knob_.end());
  order.emplace_back(INT64_MIN, 0);
  std::ranges::sort(order);
  varying_.clear();
  for (const auto& [knob, index] : order) {
    Column& column = columns_[index];
    column.least = ViewOf(column.values).minCoeff();
    column.range = ViewOf(column.values).maxCoeff() - column.least;
    if (column.range > 0) varying_.push_back(index);
  }
  return static_cast<int>(varying_.size());
}

Points KnobTable::PointsOf(absl::Span<const int> rows) const {
  Points points(rows.size(), varying_.size());
  for (Eigen::Index knob = 0; knob < points.cols(); ++knob) {
    const Column& column = columns_[varying_[knob]];
    points.col(knob) = (ViewOf(column.values)(rows) - column.least) / column.range;
  }
  return points;
}

std::vector<uint8_t> KnobTable::DistancesFrom(absl::Span<const int> others) const {
  const auto count = std::ssize(columns_[0].values);
  Eigen::ArrayXf nearest = Eigen::ArrayXf::Constant(count, UINT8_MAX);
  Eigen::ArrayXf differing(count);
  for (const int other : others) {
    differing.setZero();
    for (const size_t index : varying_) {
      const ColumnView values = ViewOf(columns_[index].values);
      differing += ((values - values[other]).abs() * 1e9F).min(1.0F);
    }
    nearest = nearest.min(differing);
  }
  return {nearest.begin(), nearest.end()};
}

}  // namespace autotune
