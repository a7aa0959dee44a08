#include "tests/rehearsal/lt_space.h"

#include <algorithm>
#include <bit>

#include "tests/rehearsal/elements.h"
#include "tests/rehearsal/settings.h"

namespace rehearsal {
namespace {

template <typename T>
bool Has(const std::vector<T>& values, T value) {
  return std::ranges::find(values, value) != values.end();
}

template <typename T>
bool Among(const std::vector<T>& values, T value) {
  return values.empty() ? value == 0 : Has(values, value);
}

bool IsSplit(const LtConfig& config) { return config.splits > 1 || config.splits < 0; }

bool SplitFitsFamily(const LtFamily& family, const LtConfig& config) {
  if (!IsSplit(config)) return config.reduction == 0 && !family.needs_split;
  if (config.splits < 0 && (!Has(family.negative_splits, config.splits) ||
                            (!family.schedulings.empty() && config.scheduling != 0))) {
    return false;
  }
  return std::has_single_bit(config.reduction) && (config.reduction & family.reduction_mask) != 0;
}

bool FitsFamily(const LtFamily& family, const LtConfig& config) {
  return (family.clusters.empty() ||
          (Has(family.clusters, config.cluster) && config.inner_shape == 0)) &&
         config.option < static_cast<uint32_t>(family.custom_options) &&
         (!family.valid_options || Has(*family.valid_options, config.option)) &&
         (family.schedulings.empty() || Has(family.schedulings, config.scheduling)) &&
         config.swizzle <= (family.swizzles ? 1 : 0) && SplitFitsFamily(family, config) &&
         Among(family.stages, config.stages) && Among(family.tiles, config.tile);
}

bool FitsMatmul(const LtMatmul& matmul, const LtFamily& family, const LtConfig& config) {
  if (!family.Takes(matmul.a.type) || matmul.n() > family.most_columns ||
      config.splits * int64_t{16} > std::max<int64_t>(matmul.k(), 16))
    return false;
  for (const LtMatrix* matrix : {&matmul.a, &matmul.b, &matmul.c, &matmul.d}) {
    const int64_t strides = matrix->ld | (matrix->batch > 1 ? matrix->batch_stride : 0);
    if (strides * BytesOf(matrix->type) % family.alignment_bytes != 0) return false;
  }
  // Integers are added up in place or as output only where that loses nothing.
  const bool narrows = IsComplex(matmul.d.type) || BytesOf(matmul.d.type) == 1;
  if (IsSplit(config) && config.reduction != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE && narrows) {
    return false;
  }
  if (family.id == 66) {
    return config.stages == (IsFp8(matmul.a.type) ? CUBLASLT_MATMUL_STAGES_128xAUTO
                                                  : CUBLASLT_MATMUL_STAGES_64xAUTO);
  }
  if ((family.numerical_flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32) != 0)
    return matmul.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  return !family.inputs.empty() || !IsFp8(matmul.a.type);
}

// As in the release notes of CUDA 13.4, issue 6580689.
int64_t TermsOf(const LtMatmul& matmul, const LtConfig& config) {
  const int64_t splits = std::max(config.splits, 1);
  const int64_t slice = matmul.k() / splits;
  const bool drops = config.id == 66 && slice % (IsFp8(matmul.a.type) ? 128 : 64) == 0;
  return drops ? slice * splits : matmul.k();
}

// On about one shape in 12 the heuristics fall off a cliff, and know only the largest tiles.
bool KnowsTile(const LtMatmul& matmul, const LtFamily& family, uint32_t tile) {
  const auto [m, n] = SizesOfTile(tile);
  const bool cliff = HashOf({matmul.m(), matmul.n(), matmul.k()}) % 12 == 0;
  if (family.tiles.size() < 8) return true;
  const auto round = [](double side) {
    const auto whole = static_cast<uint64_t>(side);
    return std::has_single_bit(whole) || (whole % 3 == 0 && std::has_single_bit(whole / 3));
  };
  return round(m) && round(n) && (!cliff || m * n >= 128 * 256);
}

// The heuristics know one option for each tile, the small clusters, and the split that fills the
// card.
void AddSuggestable(const LtMatmul& matmul, const LtFamily& family,
                    std::vector<LtKernel>& kernels) {
  const auto first = []<typename T>(std::vector<T> values, size_t most) {
    values.resize(std::clamp<size_t>(values.size(), 1, most));
    return values;
  };
  const auto add = [&](LtConfig config) {
    const std::optional<LtKernel> whole = KernelFor(matmul, config);
    if (!whole) return;
    kernels.push_back(*whole);
    config.splits = static_cast<int32_t>(std::min(1 / whole->tiling.Waves(), 8.0));
    for (const uint32_t reduction :
         {CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE}) {
      config.reduction = reduction;
      if (const auto split = KernelFor(matmul, config)) kernels.push_back(*split);
    }
  };
  for (const uint32_t tile : first(family.tiles, SIZE_MAX)) {
    if (!KnowsTile(matmul, family, tile)) continue;
    const uint32_t option =
        family.valid_options ? family.valid_options->back() : tile % family.custom_options;
    for (const uint32_t stages : first(family.stages, 2)) {
      for (const uint16_t cluster : first(family.clusters, 5)) {
        add({.id = family.id,
             .tile = tile,
             .stages = stages,
             .option = option,
             .cluster = cluster});
      }
    }
  }
}

}  // namespace

std::optional<LtKernel> KernelFor(const LtMatmul& matmul, const LtConfig& config) {
  const LtFamily* family = FindFamily(config.id);
  if (family == nullptr || !FitsFamily(*family, config) || !FitsMatmul(matmul, *family, config) ||
      !matmul.Offered()) {
    return std::nullopt;
  }
  // A negative count spreads the work evenly over the card, and each sum has at most two parts.
  const int64_t splits = config.splits < 0 ? 2 : std::max(config.splits, 1);
  const uint16_t cluster = family->clusters.empty() ? 0 : config.cluster;
  const int64_t bytes =
      matmul.a.At(nullptr).bytes + matmul.b.At(nullptr).bytes + matmul.d.At(nullptr).bytes;
  const Tiling tiling{
      .m = static_cast<double>(matmul.m()),
      .n = static_cast<double>(matmul.n()),
      .k = static_cast<double>(matmul.k()),
      .batch = static_cast<double>(matmul.d.batch),
      .bytes = static_cast<double>(bytes),
      .tile_m = SizesOfTile(config.tile).m,
      .tile_n = SizesOfTile(config.tile).n,
      .splits = static_cast<double>(splits),
      .cluster_m = SizesOfCluster(cluster).m,
      .cluster_n = SizesOfCluster(cluster).n,
      .flops_per_us = family->flops_per_us,
      .kernel = HashOf({config.id, config.tile, config.stages, config.option, cluster}),
      .module = HashOf({config.id}),
      .even_waves = config.splits < 0};
  const bool in_output_type =
      splits > 1 && config.reduction != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE;
  const int64_t partial_bytes =
      in_output_type ? BytesOf(matmul.d.type) : BytesOf(matmul.scale_type);
  int64_t workspace_bytes =
      splits > 1 ? splits * matmul.m() * matmul.n() * matmul.d.batch * partial_bytes : 0;
  if (config.reduction == CUBLASLT_REDUCTION_SCHEME_INPLACE) workspace_bytes = 4096;
  const bool tf32 = (family->numerical_flags & CUBLASLT_NUMERICAL_IMPL_FLAGS_INPUT_TF32) != 0;
  return LtKernel{
      config, tiling, {tf32, splits, in_output_type, TermsOf(matmul, config)}, workspace_bytes};
}

std::vector<LtKernel> Suggestable(const LtMatmul& matmul, Heuristics heuristics) {
  std::vector<LtKernel> kernels;
  if (!CurrentSettings()->suggests) return kernels;
  for (const LtFamily& family : LtFamilies()) {
    if (family.suggested && family.valid_options != std::vector<uint32_t>())
      AddSuggestable(matmul, family, kernels);
  }
  if (const double cliff = CurrentSettings()->cliff; cliff > 0 && !kernels.empty()) {
    const auto time_us = [](const LtKernel& kernel) { return kernel.tiling.TimeUs(); };
    const auto [fastest, slowest] = std::ranges::minmax(kernels, {}, time_us);
    const double edge_us = std::min((1 + cliff) * time_us(fastest), time_us(slowest));
    std::erase_if(kernels, [&](const LtKernel& kernel) { return time_us(kernel) < edge_us; });
  }
  std::vector<std::pair<double, size_t>> guesses;
  guesses.reserve(kernels.size());
  for (const LtKernel& kernel : kernels) {
    const uint64_t hash = HashOf({static_cast<int64_t>(kernel.tiling.kernel),
                                  matmul.m() * matmul.n(), static_cast<int64_t>(heuristics)});
    const double error = static_cast<double>(hash >> 54) / 1024;
    guesses.emplace_back(kernel.tiling.TimeUs() * (1 + error / 8) *
                             (kernel.arithmetic.partial_sums_in_output_type ? 0.95 : 1),
                         guesses.size());
  }
  std::ranges::sort(guesses);
  std::vector<LtKernel> ordered;
  ordered.reserve(kernels.size());
  for (const auto& [guess_us, index] : guesses) ordered.push_back(kernels[index]);
  return ordered;
}

}  // namespace rehearsal
