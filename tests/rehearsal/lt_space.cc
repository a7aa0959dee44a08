#include "tests/rehearsal/lt_space.h"

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "tests/rehearsal/elements.h"

namespace rehearsal {
namespace {

using Sizes = std::map<int64_t, std::array<double, 2>>;

// From names such as "128x64" and "2x1x1". The others, such as "AUTO", get `otherwise`.
Sizes SizesOf(const std::map<int64_t, const char*>& names, std::array<double, 2> otherwise) {
  Sizes sizes;
  for (const auto& [value, name] : names) {
    int first = 0;
    int second = 0;
    const bool parsed = !((std::istringstream(name) >> first).ignore() >> second).fail();
    sizes[value] = parsed ? std::array{1.0 * first, 1.0 * second} : otherwise;
  }
  return sizes;
}

const Sizes& TileSizes() {
  static const Sizes kSizes = SizesOf(
      {
#include "autotune/names/CUBLASLT_MATMUL_TILE.inc"
      },
      {32, 1});
  return kSizes;
}

const Sizes& ClusterSizes() {
  static const Sizes kSizes = SizesOf(
      {
#include "autotune/names/CUBLASLT_CLUSTER_SHAPE.inc"
      },
      {1, 1});
  return kSizes;
}

// The header's tiles from 64x8 on, less every third of the later ones.
std::vector<uint32_t> ManyTiles() {
  std::vector<uint32_t> tiles;
  for (const auto& [tile, sizes] : TileSizes()) {
    if (tile >= CUBLASLT_MATMUL_TILE_64x8 && (tile < 40 || tile % 3 != 0) && tiles.size() < 420) {
      tiles.push_back(tile);
    }
  }
  return tiles;
}

// Each tile of id 66 has options 0 to 2, and about ten have option 5 as well.
bool Id66HasOption(const LtConfig& config) {
  return config.option < 3 || (config.option == 5 && config.tile % 61 == 20);
}

template <typename T>
bool Among(const std::vector<T>& values, T value) {
  return values.empty() ? value == 0 : std::ranges::count(values, value) > 0;
}

bool FitsFamily(const LtFamily& family, const LtConfig& config) {
  const bool split = config.splits > 1;
  return Among(family.tiles, config.tile) && Among(family.stages, config.stages) &&
         config.option <= static_cast<uint32_t>(family.last_option) && config.splits >= 0 &&
         (split ? std::has_single_bit(config.reduction) &&
                      (config.reduction & family.reduction_mask) != 0
                : config.reduction == 0) &&
         config.swizzle <= (family.swizzles ? 1 : 0) &&
         (family.clusters.empty() ||
          (Among(family.clusters, config.cluster) && config.inner_shape == 0));
}

bool FitsMatmul(const LtMatmul& matmul, const LtFamily& family, const LtConfig& config) {
  if (!family.Takes(matmul.a.type) ||
      config.splits * int64_t{16} > std::max<int64_t>(matmul.k(), 16))
    return false;
  for (const LtMatrix* matrix : {&matmul.a, &matmul.b, &matmul.c, &matmul.d}) {
    if (matrix->ld * BytesOf(matrix->type) % family.alignment_bytes != 0) return false;
  }
  const bool real_float =
      !IsComplex(matmul.d.type) && BytesOf(matmul.d.type) > 1 && matmul.d.type != CUDA_R_32I;
  if (config.splits > 1 && config.reduction != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE &&
      !real_float) {
    return false;
  }
  switch (family.id) {
    case 66:
      return Id66HasOption(config) &&
             config.stages == (IsFp8(matmul.a.type) ? CUBLASLT_MATMUL_STAGES_128xAUTO
                                                    : CUBLASLT_MATMUL_STAGES_64xAUTO);
    case 31:
      return matmul.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    case 0:
      return !IsFp8(matmul.a.type);
    case 13:
      return matmul.n() == 1 && config.option % 7 == 6;
    case 52:
      return config.splits > 1;
    case 15:
    case 67:
      return false;
    default:
      return true;
  }
}

// As in the release notes of CUDA 13.4, issue 6580689.
int64_t TermsOf(const LtMatmul& matmul, const LtConfig& config) {
  const int64_t splits = std::max(config.splits, 1);
  const int64_t slice = matmul.k() / splits;
  const bool drops = config.id == 66 && slice % (IsFp8(matmul.a.type) ? 128 : 64) == 0;
  return drops ? slice * splits : matmul.k();
}

// The heuristics know few tiles, one option and two cluster shapes.
void AddSuggestable(const LtMatmul& matmul, const LtFamily& family,
                    std::vector<LtKernel>& kernels) {
  const auto or_zero = [](std::vector<uint32_t> values, size_t most) {
    values.resize(std::clamp<size_t>(values.size(), 1, most));
    return values;
  };
  for (const uint32_t tile : or_zero(family.tiles, 26)) {
    for (const uint32_t stages : or_zero(family.stages, 2)) {
      LtConfig config{family.id, tile, stages, family.id == 13 ? 111U : 0U};
      if (!family.clusters.empty()) config.cluster = family.clusters[tile % 2];
      const std::optional<LtKernel> whole = KernelFor(matmul, config);
      if (!whole) continue;
      kernels.push_back(*whole);
      config.splits = static_cast<int32_t>(std::min(1 / whole->tiling.Waves(), 7.0));
      for (const uint32_t reduction :
           {CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) {
        config.reduction = reduction;
        if (const auto split = KernelFor(matmul, config)) kernels.push_back(*split);
      }
    }
  }
}

}  // namespace

bool LtFamily::Takes(cudaDataType_t input) const {
  return inputs.empty() || std::ranges::count(inputs, input) > 0;
}

const std::vector<LtFamily>& LtFamilies() {
  constexpr uint64_t kFma = CUBLASLT_NUMERICAL_IMPL_FLAGS_FMA;
  static const std::vector<cudaDataType_t> kHalves = {CUDA_R_16F, CUDA_R_16BF};
  static const std::vector<LtFamily> kFamilies = {
      {.id = 0,
       .tiles = {11, 14, 18, 20},
       .reduction_mask = 6,
       .swizzles = true,
       .alignment_bytes = 1,
       .numerical_flags = kFma,
       .flops_per_us = 4e5},
      {.id = 13,
       .inputs = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F},
       .last_option = 111,
       .alignment_bytes = 2,
       .numerical_flags = kFma,
       .flops_per_us = 4e5},
      {.id = 15, .tiles = {11, 15}, .last_option = (1 << 24) - 1, .suggested = false},
      {.id = 21,
       .inputs = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_8I},
       .tiles = {11, 13, 15, 17, 18, 20, 23, 24},
       .stages = {8, 9, 14, 15},
       .reduction_mask = 7,
       .swizzles = true,
       .flops_per_us = 3.5e6},
      {.id = 31,
       .inputs = {CUDA_R_32F},
       .tiles = {15, 18, 20},
       .numerical_flags =
           CUBLASLT_NUMERICAL_IMPL_FLAGS_HMMA | CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32,
       .flops_per_us = 2.5e6},
      {.id = 41,
       .inputs = kHalves,
       .tiles = {18, 20},
       .clusters = {CUBLASLT_CLUSTER_SHAPE_4x1x1},
       .suggested = false},
      {.id = 52, .inputs = kHalves, .tiles = {15, 18}, .reduction_mask = 2, .suggested = false},
      {.id = 66,
       .inputs = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_8F_E4M3, CUDA_R_8F_E5M2},
       .tiles = ManyTiles(),
       .stages = {CUBLASLT_MATMUL_STAGES_64xAUTO, CUBLASLT_MATMUL_STAGES_128xAUTO},
       .last_option = 5,
       .reduction_mask = 6,
       .flops_per_us = 7e6,
       .clusters = {CUBLASLT_CLUSTER_SHAPE_1x1x1, CUBLASLT_CLUSTER_SHAPE_2x1x1,
                    CUBLASLT_CLUSTER_SHAPE_1x2x1, CUBLASLT_CLUSTER_SHAPE_2x2x1,
                    CUBLASLT_CLUSTER_SHAPE_4x1x1, CUBLASLT_CLUSTER_SHAPE_1x4x1,
                    CUBLASLT_CLUSTER_SHAPE_4x2x1, CUBLASLT_CLUSTER_SHAPE_2x4x1,
                    CUBLASLT_CLUSTER_SHAPE_4x4x1}},
      {.id = 67, .inputs = kHalves, .last_option = (1 << 28) - 1, .suggested = false},
  };
  return kFamilies;
}

const LtFamily* FindFamily(int32_t id) {
  const auto found = std::ranges::find(LtFamilies(), id, &LtFamily::id);
  return found == LtFamilies().end() ? nullptr : &*found;
}

std::optional<LtKernel> KernelFor(const LtMatmul& matmul, const LtConfig& config) {
  const LtFamily* family = FindFamily(config.id);
  if (family == nullptr || !FitsFamily(*family, config) || !FitsMatmul(matmul, *family, config) ||
      !matmul.Offered()) {
    return std::nullopt;
  }
  const int64_t splits = std::max(config.splits, 1);
  const uint16_t cluster = family->clusters.empty() ? 0 : config.cluster;
  const int64_t bytes =
      matmul.a.At(nullptr).bytes + matmul.b.At(nullptr).bytes + matmul.d.At(nullptr).bytes;
  const Tiling tiling{
      .m = static_cast<double>(matmul.m()),
      .n = static_cast<double>(matmul.n()),
      .k = static_cast<double>(matmul.k()),
      .batch = static_cast<double>(matmul.d.batch),
      .bytes = static_cast<double>(bytes),
      .tile_m = TileSizes().at(config.tile)[0],
      .tile_n = TileSizes().at(config.tile)[1],
      .splits = static_cast<double>(splits),
      .cluster_m = ClusterSizes().at(cluster)[0],
      .cluster_n = ClusterSizes().at(cluster)[1],
      .flops_per_us = family->flops_per_us,
      .kernel = HashOf({config.id, config.tile, config.stages, config.option, cluster})};
  const bool in_output_type =
      splits > 1 && config.reduction != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  const int64_t partial_bytes =
      in_output_type ? BytesOf(matmul.d.type) : BytesOf(matmul.scale_type);
  int64_t workspace_bytes =
      splits > 1 ? splits * matmul.m() * matmul.n() * matmul.d.batch * partial_bytes : 0;
  if (config.reduction == CUBLASLT_REDUCTION_SCHEME_INPLACE) workspace_bytes = 4096;
  return LtKernel{config,
                  tiling,
                  {config.id == 31, splits, in_output_type, TermsOf(matmul, config)},
                  workspace_bytes};
}

std::vector<LtKernel> Suggestable(const LtMatmul& matmul) {
  std::vector<LtKernel> kernels;
  for (const LtFamily& family : LtFamilies()) {
    if (family.suggested) AddSuggestable(matmul, family, kernels);
  }
  std::ranges::stable_sort(kernels, {}, [](const LtKernel& kernel) {
    const double error = static_cast<double>(kernel.tiling.kernel >> 54) / 1024;
    return kernel.tiling.TimeUs() * (1 + error / 5) *
           (kernel.arithmetic.partial_sums_in_output_type ? 0.9 : 1);
  });
  return kernels;
}

}  // namespace rehearsal
