#include "autotune/cublaslt/space.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "autotune/cublaslt/algorithm.h"

namespace autotune::cublaslt {
namespace {

// -1 has won on an H100, and -2 on a GB10.
constexpr auto kUsualSplits = std::to_array<int64_t>({-2, -1, 2, 3, 4, 5, 6, 7, 8, 12, 16, 24, 32});
constexpr int64_t kEverySplitUpTo = 64;
constexpr int64_t kShortestSlice = 16;

double Distance(const TileSize& a, const TileSize& b) {
  const auto apart = [](int64_t x, int64_t y) {
    return std::fabs(std::log(static_cast<double>(x) / static_cast<double>(y)));
  };
  return apart(a.rows, b.rows) + apart(a.columns, b.columns);
}

}  // namespace

Tiles SortTiles(const std::vector<int64_t>& tiles, const std::vector<int64_t>& suggested, int64_t m,
                int64_t n) {
  int64_t smallest = INT32_MAX;
  for (const int64_t tile : tiles) {
    if (const auto size = SizeOfTile(tile))
      smallest = std::min({smallest, size->rows, size->columns});
  }
  const auto fits = [&](int64_t rows, int64_t columns) {
    return rows <= 2 * std::max(m, smallest) && columns <= 2 * std::max(n, smallest);
  };
  std::vector<TileSize> liked;
  for (const int64_t tile : suggested) {
    if (const auto size = SizeOfTile(tile)) liked.push_back(*size);
  }
  if (liked.empty()) liked.push_back({std::min<int64_t>(m, 128), std::min<int64_t>(n, 128)});

  std::vector<std::pair<double, int64_t>> by_distance;
  for (const int64_t tile : tiles) {
    double distance = INFINITY;
    if (const auto size = SizeOfTile(tile)) {
      for (const TileSize& other : liked) distance = std::min(distance, Distance(*size, other));
    }
    by_distance.emplace_back(distance, tile);
  }
  std::ranges::sort(by_distance);
  Tiles sorted;
  for (const auto& [distance, tile] : by_distance) {
    const std::optional<TileSize> size = SizeOfTile(tile);
    // Some kernels swap the operands.
    const bool oversized =
        size && !fits(size->rows, size->columns) && !fits(size->columns, size->rows);
    (oversized ? sorted.oversized : sorted.fitting).push_back(tile);
  }
  return sorted;
}

int64_t MostSplits(int64_t k) { return std::max<int64_t>(k / kShortestSlice, 1); }

SplitCounts SplitCountsFor(double waves, int64_t k, const std::set<int64_t>& suggested) {
  SplitCounts counts;
  std::set<int64_t> taken = {0, 1};
  const auto add = [&](std::vector<int64_t>& list, int64_t count) {
    if (count <= MostSplits(k) && taken.insert(count).second) list.push_back(count);
  };
  // Exactly 1 may be a count that was rounded up, and says as little as none.
  if (waves > 0 && waves < 1) {
    const auto filling = static_cast<int64_t>(std::min(1 / waves, 1e6));
    add(counts.likeliest, filling);
    add(counts.likeliest, filling + 1);
    add(counts.usual, filling - 1);
  }
  for (const int64_t count : suggested) add(counts.usual, count);
  for (const int64_t count : kUsualSplits) add(counts.usual, count);
  for (int64_t count = 2; count <= std::min<int64_t>(MostSplits(k), INT32_MAX);
       count += count < kEverySplitUpTo ? 1 : count) {
    add(counts.others, count);
  }
  return counts;
}

OptionWalk::OptionWalk(int64_t count, const std::set<int64_t>& known) : count_(count) {
  MarkValid(0);
  for (const int64_t option : known) MarkValid(option);
}

std::optional<int64_t> OptionWalk::Next() {
  while (!waiting_.empty()) {
    const int64_t option = waiting_.extract(waiting_.begin()).value().second;
    if (tried_.insert(option).second) return option;
  }
  return std::nullopt;
}

void OptionWalk::MarkValid(int64_t option) {
  const auto add = [&](int64_t distance, int64_t other) {
    if (other >= 0 && other < count_ && !tried_.contains(other)) waiting_.emplace(distance, other);
  };
  for (int64_t step = -kReach; step <= kReach; ++step) add(std::abs(step), option + step);
  for (int64_t bit = 1; bit < count_; bit *= 2) add(1, option ^ bit);
}

}  // namespace autotune::cublaslt
