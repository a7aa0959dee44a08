#include "storage/sqlite/neighbours.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/operations/matmul/matmul.h"
#include "autotune/problem/outline.h"

namespace autotune {
namespace {

constexpr int64_t kKeysToEitherSide = 2000;
constexpr size_t kMostResultsRead = 128;
// The distance is Outline::DistanceTo's. This limit leaves out other data types.
constexpr double kFarthestNeighbour = 12;

// Both queries read the index alone.
constexpr const char* kKeysAfter =
    "SELECT problem, cache_state FROM answers WHERE model = ? AND library = ? AND version = ? AND "
    "problem > ? ORDER BY problem LIMIT ?";
constexpr const char* kKeysBefore =
    "SELECT problem, cache_state FROM answers WHERE model = ? AND library = ? AND version = ? AND "
    "problem < ? ORDER BY problem DESC LIMIT ?";

}  // namespace

absl::StatusOr<std::vector<v1::TuningResult>> NeighboursOf(Store& store, const Problem& problem,
                                                           const ResultKey& key,
                                                           Similarity similarity, size_t count) {
  const Operation& operation = problem.operation();
  const Outline own = Outline::Of(operation, key.problem);
  const std::string prefix = operation.name() + " ";
  std::vector<std::pair<double, std::string>> near;
  const auto note = [&](const sqlite::Row& row) {
    std::string other(row.Bytes(0));
    if (row.Integer(1) != key.cache_state || !other.starts_with(prefix)) return absl::OkStatus();
    const Outline outline = Outline::Of(operation, other);
    const double distance = own.DistanceTo(outline);
    if (distance <= kFarthestNeighbour &&
        (similarity == Similarity::kSameVariety || outline.traits == own.traits)) {
      near.emplace_back(distance, std::move(other));
    }
    return absl::OkStatus();
  };
  for (const char* sql : {kKeysAfter, kKeysBefore}) {
    RETURN_IF_ERROR(store.database().Read([&](sqlite::Connection& connection) {
      return connection.Run(
          sql, {key.model, key.library, key.version, key.problem, kKeysToEitherSide}, note);
    }));
  }
  std::ranges::sort(near);
  near.resize(std::min(near.size(), kMostResultsRead));

  std::vector<v1::TuningResult> neighbours;
  const std::string variety = operation.Variety(problem.proto());
  ResultKey other = key;
  for (size_t i = 0; i < near.size() && neighbours.size() < count; ++i) {
    other.problem = near[i].second;
    ASSIGN_OR_RETURN(std::optional<tables::Current> current, store.Current(other));
    if (current && operation.Variety(current->result.problem()) == variety)
      neighbours.push_back(std::move(current->result));
  }
  return neighbours;
}

absl::StatusOr<bool> IsInSearchedFamily(Store& store, const Problem& problem,
                                        const ResultKey& key) {
  constexpr size_t kNeighboursAsked = 16;
  ASSIGN_OR_RETURN(
      const std::vector<v1::TuningResult> neighbours,
      NeighboursOf(store, problem, key, Similarity::kOnlySizesDiffer, kNeighboursAsked));
  const Outline own = Outline::Of(problem.operation(), problem.key());
  return std::ranges::any_of(neighbours, [&](const v1::TuningResult& result) {
    const Outline other = Outline::Of(problem.operation(), result.problem().key());
    const int differences =
        std::inner_product(own.sizes.begin(), own.sizes.end(), other.sizes.begin(), 0, std::plus(),
                           std::not_equal_to());
    return !result.coverage().short_race() && differences == 1 && own.DistanceTo(other) <= 1;
  });
}

absl::StatusOr<std::vector<v1::TuningResult>> TwinsOf(Store& store, const Problem& problem,
                                                      const ResultKey& key) {
  constexpr int64_t kLeastBytes = 16;
  std::vector<v1::TuningResult> twins;
  const int64_t own_bytes = problem.is_matmul() ? problem.matmul().alignment_bytes() : 0;
  if (own_bytes < kLeastBytes) return twins;
  ResultKey other = key;
  v1::Matmul twin = problem.matmul();
  for (int64_t bytes = kMatmulAlignmentCap; bytes >= kLeastBytes; bytes /= 2) {
    if (bytes == own_bytes) continue;
    twin.set_alignment_bytes(bytes);
    other.problem = MatmulKey(twin);
    ASSIGN_OR_RETURN(std::optional<tables::Current> stored, store.Current(other));
    if (!stored) continue;
    const v1::Coverage& coverage = stored->result.coverage();
    if (!coverage.noisy() && coverage.has_strictest_alignment_bytes() &&
        coverage.strictest_alignment_bytes() <= std::min(bytes, own_bytes)) {
      twins.push_back(std::move(stored->result));
    }
  }
  return twins;
}

absl::StatusOr<std::vector<v1::TuningResult>> CounterpartsOf(Store& store, const ResultKey& key,
                                                             size_t count) {
  std::vector<ResultKey> keys = {key};
  keys[0].cache_state = key.cache_state == v1::CACHE_COLD ? v1::CACHE_WARM : v1::CACHE_COLD;
  for (const v1::Device& device : store.Devices()) {
    const v1::Library& library = device.libraries(0);
    const ResultKey other{key.problem, ModelOf(device), library.name(), library.version(),
                          key.cache_state};
    if (other.library == key.library && other != key) keys.push_back(other);
  }
  std::ranges::stable_partition(keys, [&](const ResultKey& k) { return k.model == key.model; });

  std::vector<v1::TuningResult> results;
  for (const ResultKey& other : keys) {
    if (results.size() == count) break;
    ASSIGN_OR_RETURN(std::optional<tables::Current> current, store.Current(other));
    if (current) results.push_back(std::move(current->result));
  }
  return results;
}

}  // namespace autotune
