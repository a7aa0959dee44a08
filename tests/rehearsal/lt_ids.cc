#include "tests/rehearsal/lt_ids.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <sstream>

#include "tests/rehearsal/settings.h"

namespace rehearsal {
namespace {

// From names such as "128x64" and "2x1x1", by value. The others, such as "AUTO", get `otherwise`.
std::vector<LtSizes> ParseSizes(const std::map<int64_t, const char*>& names, LtSizes otherwise) {
  std::vector<LtSizes> sizes(names.rbegin()->first + 1, otherwise);
  for (const auto& [value, name] : names) {
    int first = 0;
    int second = 0;
    if ((std::istringstream(name) >> first).ignore() >> second)
      sizes[value] = {1.0 * first, 1.0 * second};
  }
  return sizes;
}

// The smallest such rule that holds the tiles of all published winners. One side is a multiple of
// 64, as Hopper's matrix instruction needs.
std::vector<uint32_t> TilesOfId66() {
  std::vector<uint32_t> tiles;
  for (uint32_t tile = 1; tile < CUBLASLT_MATMUL_TILE_END; ++tile) {
    const auto [m, n] = SizesOfTile(tile);
    const auto whole = [](double side) { return std::fmod(side, 64) == 0; };
    const auto allowed = [&](double side) { return side <= (whole(side) ? 448 : 176); };
    if ((whole(m) || whole(n)) && allowed(m) && allowed(n) && m * n <= 320 * 128)
      tiles.push_back(tile);
  }
  return tiles;
}

std::vector<LtFamily> FamiliesOfH100() {
  constexpr uint64_t kFma = CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;
  const std::vector<cudaDataType_t> halves = {CUDA_R_16F, CUDA_R_16BF};
  const std::vector<cudaDataType_t> narrow = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_8I};
  // From 1x1 to 2x4.
  const std::vector<uint16_t> clusters = {2, 3, 4, 5, 6, 7, 8, 9};
  const auto for_vectors = [](int32_t id, int64_t columns) {
    return LtFamily{.id = id,
                    .inputs = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F},
                    .alignment_bytes = 2,
                    .most_columns = columns,
                    .numerical_flags = kFma,
                    .flops_per_us = 4e5};
  };
  LtFamily with_options = for_vectors(13, 1);
  with_options.custom_options = 112;
  with_options.valid_options = {6, 27, 48, 69, 90, 111};
  LtFamily that_splits = for_vectors(14, 2);
  that_splits.reduction_mask = 2;
  return {
      {.id = 0,
       .tiles = {11, 14, 18, 20},
       .reduction_mask = 6,
       .swizzles = true,
       .alignment_bytes = 1,
       .numerical_flags = kFma,
       .flops_per_us = 4e5},
      for_vectors(11, 1),
      for_vectors(12, 1),
      with_options,
      that_splits,
      {.id = 15,
       .tiles = {11, 15},
       .custom_options = 1 << 24,
       .valid_options = std::vector<uint32_t>(),
       .suggested = false},
      for_vectors(16, 2),
      {.id = 21,
       .inputs = narrow,
       .tiles = {11, 13, 15, 17, 18, 20, 23, 24},
       .stages = {8, 15, 21, 24},
       .reduction_mask = 7,
       .swizzles = true,
       .flops_per_us = 3.5e6},
      {.id = 23,
       .inputs = narrow,
       .tiles = {11, 15},
       .stages = {8},
       .reduction_mask = 3,
       .alignment_bytes = 4,
       .flops_per_us = 2e6},
      {.id = 24,
       .inputs = halves,
       .tiles = {11, 18},
       .stages = {8},
       .alignment_bytes = 2,
       .flops_per_us = 1e6},
      {.id = 31,
       .inputs = {CUDA_R_32F},
       .tiles = {15, 18, 20},
       .numerical_flags =
           CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA | CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32,
       .flops_per_us = 2.5e6},
      {.id = 39,
       .inputs = {CUDA_R_8I},
       .tiles = {17, 18, 19, 20, 21, 23, 24},
       .stages = {CUBLASLT_MATMUL_STAGES_64xAUTO, CUBLASLT_MATMUL_STAGES_128xAUTO},
       .reduction_mask = 2,
       .negative_splits = {-1},
       .numerical_flags = CUBLASLT_NUMERICAL_IMPL_FLAGS_IMMA,
       .flops_per_us = 1e7,
       .clusters = clusters},
      {.id = 41,
       .inputs = halves,
       .tiles = {18, 20},
       .clusters = {CUBLASLT_CLUSTER_SHAPE_4x1x1},
       .suggested = false},
      {.id = 52,
       .inputs = halves,
       .tiles = {15, 18},
       .reduction_mask = 2,
       .negative_splits = {-1},
       .needs_split = true,
       .schedulings = {0, 1},
       .suggested = false},
      for_vectors(56, 1),
      {.id = 66,
       .inputs = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2},
       .tiles = TilesOfId66(),
       .stages = {CUBLASLT_MATMUL_STAGES_64xAUTO, CUBLASLT_MATMUL_STAGES_128xAUTO},
       .custom_options = 8,
       .reduction_mask = 6,
       .flops_per_us = 7e6,
       .clusters = clusters},
      {.id = 67,
       .inputs = halves,
       .custom_options = 1 << 28,
       .valid_options = std::vector<uint32_t>(),
       .suggested = false},
  };
}

// Other keys are passed over, so that the capabilities that a GPU has recorded can be given as is.
LtFamily ParseFamily(const nlohmann::json& json) {
  LtFamily family;
  const auto take = [&](const char* key, auto& value) { value = json.value(key, value); };
  take("id", family.id);
  take("inputs", family.inputs);
  take("tiles", family.tiles);
  take("stages", family.stages);
  take("custom_options", family.custom_options);
  if (json.contains("valid_options")) take("valid_options", family.valid_options.emplace());
  take("reduction_mask", family.reduction_mask);
  take("negative_splits", family.negative_splits);
  take("needs_split", family.needs_split);
  family.swizzles = json.value("swizzles", 0) != 0;
  take("alignment_bytes", family.alignment_bytes);
  take("most_columns", family.most_columns);
  take("numerical_flags", family.numerical_flags);
  take("flops_per_us", family.flops_per_us);
  take("clusters", family.clusters);
  take("schedulings", family.schedulings);
  take("suggested", family.suggested);
  return family;
}

}  // namespace

bool LtFamily::Takes(cudaDataType_t input) const {
  return inputs.empty() || std::ranges::count(inputs, input) > 0;
}

const std::vector<LtFamily>& LtFamilies() {
  static const std::vector<LtFamily> kFamilies = [] {
    const std::string given = CurrentSettings()->cublaslt_ids;
    if (given.empty()) return FamiliesOfH100();
    std::vector<LtFamily> families;
    for (const nlohmann::json& json : nlohmann::json::parse(given))
      families.push_back(ParseFamily(json));
    return families;
  }();
  return kFamilies;
}

const LtFamily* FindFamily(int32_t id) {
  const auto found = std::ranges::find(LtFamilies(), id, &LtFamily::id);
  return found == LtFamilies().end() ? nullptr : &*found;
}

LtSizes SizesOfTile(uint32_t tile) {
  static const std::vector<LtSizes> kSizes = ParseSizes(
      {
#include "autotune/names/CUBLASLT_MATMUL_TILE.inc"
      },
      {32, 1});
  return kSizes.at(tile);
}

LtSizes SizesOfCluster(uint16_t cluster) {
  static const std::vector<LtSizes> kSizes = ParseSizes(
      {
#include "autotune/names/CUBLASLT_CLUSTER_SHAPE.inc"
      },
      {1, 1});
  return kSizes.at(cluster);
}

}  // namespace rehearsal
