#include "tests/support/brute_force.h"

#include <algorithm>
#include <functional>
#include <mutex>
#include <optional>

#include "autotune/base/parallel.h"
#include "autotune/cublaslt/algorithm.h"
#include "autotune/cublaslt/capabilities.h"
#include "autotune/cudnn/engine.h"
#include "autotune/problem/knob_space.h"

namespace autotune {
namespace {

using Axes = std::vector<std::pair<int64_t, std::vector<int64_t>>>;

void ForEachPoint(absl::Span<const Axes::value_type> axes, Knobs& knobs,
                  const std::function<void()>& visit) {
  if (axes.empty()) return visit();
  for (const int64_t value : axes[0].second) {
    knobs[axes[0].first] = value;
    ForEachPoint(axes.subspan(1), knobs, visit);
  }
}

std::vector<int64_t> FromTo(int64_t first, int64_t last, int64_t step = 1) {
  std::vector<int64_t> values;
  for (int64_t value = first; value <= last; value += std::max<int64_t>(step, 1)) {
    values.push_back(value);
  }
  return values;
}

}  // namespace

absl::StatusOr<std::set<std::string>> BruteForceCudnn(const v1::Convolution& conv,
                                                      const cudnn::Site& site,
                                                      const std::vector<int64_t>& splits,
                                                      int64_t widest_cluster) {
  ASSIGN_OR_RETURN(const cudnn::Graph first, cudnn::Graph::Create(conv, site));
  ASSIGN_OR_RETURN(const int64_t engines,
                   first.descriptor().Get<int64_t>(CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT));
  std::mutex mutex;
  std::set<std::string> keys;
  const auto sweep = [&](int /*thread*/, size_t index) -> absl::Status {
    ASSIGN_OR_RETURN(const cudnn::Graph graph, cudnn::Graph::Create(conv, site));
    absl::StatusOr<cudnn::Engine> engine = cudnn::Engine::Create(graph, index);
    if (!engine.ok() || engine->Has(CUDNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION) ||
        engine->Has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS)) {
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(const std::vector<cudnn::KnobRange> ranges, engine->KnobRanges());
    Axes axes;
    bool buffered = false;
    for (const auto& [type, minimum, maximum, step] : ranges) {
      const bool cluster = type == CUDNN_KNOB_TYPE_TILE_CGA_M || type == CUDNN_KNOB_TYPE_TILE_CGA_N;
      if (type == CUDNN_KNOB_TYPE_SPLIT_K_BUF) {
        buffered = true;
      } else if (maximum > 1000) {
        axes.emplace_back(type, splits);
      } else {
        axes.emplace_back(type, FromTo(minimum, cluster ? widest_cluster : maximum, step));
      }
    }
    Knobs knobs;
    const auto try_knobs = [&] {
      const std::optional<cudnn::Descriptor> config = engine->Configure(knobs);
      if (!config || !engine->MakePlan(*config).ok()) return;
      const std::lock_guard lock(mutex);
      keys.insert(AlgorithmKey(MakeAlgorithm(index, knobs, 0)));
    };
    ForEachPoint(axes, knobs, [&] {
      if (!buffered) return try_knobs();
      for (const int64_t buffers :
           std::set<int64_t>{1, 2, std::max<int64_t>(knobs[CUDNN_KNOB_TYPE_SPLIT_K_SLC] - 1, 1)}) {
        knobs[CUDNN_KNOB_TYPE_SPLIT_K_BUF] = buffers;
        try_knobs();
      }
    });
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ParallelFor(engines, AvailableCores(), sweep));
  return keys;
}

absl::StatusOr<LtCount> BruteForceCublasLt(cublasLtHandle_t handle,
                                           const cublaslt::Descriptors& descriptors, int id) {
  ASSIGN_OR_RETURN(const auto caps, cublaslt::CapabilitiesOf(handle, descriptors.types(), id));
  const int64_t options =
      std::min(caps.custom_options, 1'000'000 / std::ssize(caps.tiles) / std::ssize(caps.stages) /
                                        CUBLASLT_CLUSTER_SHAPE_END);
  LtCount count{.whole = options == caps.custom_options};
  const auto check = [&](Knobs knobs, int64_t cluster) {
    knobs[kLtClusterShape] = cluster;
    cublasLtMatmulAlgo_t algo = caps.algo;
    ++count.checks;
    cublaslt::SetKnobs(knobs, algo).IgnoreError();
    cublaslt::Needs needs{};
    const bool valid =
        cublaslt::CheckAlgo(handle, descriptors, algo, needs) == CUBLAS_STATUS_SUCCESS;
    return valid ? std::optional(needs) : std::nullopt;
  };
  Knobs knobs;
  const Axes axes = {
      {kLtTile, caps.tiles}, {kLtStages, caps.stages}, {kLtCustomOption, FromTo(0, options - 1)}};
  ForEachPoint(axes, knobs, [&] {
    const int64_t clusters = check(knobs, 255) ? 1 : CUBLASLT_CLUSTER_SHAPE_END;
    for (int64_t cluster = 0; cluster < clusters; ++cluster) {
      const std::optional<cublaslt::Needs> needs = check(knobs, cluster);
      if (!needs) continue;
      ++count.kernels;
      count.under_one_wave += needs->waves < 1 ? 1 : 0;
      if (clusters > 1) count.clusters.insert(cluster);
      count.options.insert(knobs.at(kLtCustomOption));
      if (count.kernels > 1) continue;
      for (const int64_t splits : {-1, -2, -3}) {
        if (check(Overlay(knobs, {{kLtSplitK, splits}, {kLtReduction, 2}}), cluster))
          count.negative_splits.insert(splits);
      }
      for (int64_t mode = 0; mode < 4 && !check(Overlay(knobs, {{kLtScheduling, 255}}), cluster);
           ++mode) {
        if (check(Overlay(knobs, {{kLtScheduling, mode}}), cluster)) count.schedulings.insert(mode);
      }
    }
  });
  return count;
}

}  // namespace autotune
