// cudnnBackendExecute, for a plan that the real library has accepted.
#include <algorithm>
#include <cmath>

#include "tests/rehearsal/card.h"
#include "tests/rehearsal/dnn_graph.h"

namespace rehearsal {
namespace {

// What a tile's number means is not published, so each gets made-up sizes.
Tiling TilingOf(const DnnGraph& graph, const Shadow::Config& config) {
  const auto knob = [&](cudnnBackendKnobType_t type, int64_t otherwise) {
    return config.knobs.contains(type) ? config.knobs.at(type) : otherwise;
  };
  constexpr auto kOldSplitK = static_cast<cudnnBackendKnobType_t>(0);
  const int64_t tile = knob(CUDNN_KNOB_TYPE_TILE_SIZE, knob(CUDNN_KNOB_TYPE_KERNEL_CFG, 0));
  Tiling tiling = graph.Product();
  tiling.tile_m = static_cast<double>(32 << tile % 4);
  tiling.tile_n = static_cast<double>(32 << tile / 4 % 4);
  tiling.splits = static_cast<double>(
      std::max({knob(CUDNN_KNOB_TYPE_SPLIT_K_SLC, 1), knob(kOldSplitK, 1), int64_t{1}}));
  tiling.cluster_m = static_cast<double>(knob(CUDNN_KNOB_TYPE_TILE_CGA_M, 1));
  tiling.cluster_n = static_cast<double>(knob(CUDNN_KNOB_TYPE_TILE_CGA_N, 1));
  tiling.flops_per_us = (config.tensor_cores ? 5e6 : 3e5) *
                        (0.6 + 0.4 * static_cast<double>(HashOf({config.engine}) % 16) / 15);
  tiling.kernel = tiling.module = HashOf({-1, config.engine});
  for (const auto& [type, value] : config.knobs) {
    if (type == kOldSplitK || type == CUDNN_KNOB_TYPE_SPLIT_K_SLC ||
        type == CUDNN_KNOB_TYPE_SPLIT_K_BUF || type == CUDNN_KNOB_TYPE_TILE_CGA_M ||
        type == CUDNN_KNOB_TYPE_TILE_CGA_N) {
      continue;
    }
    tiling.kernel = HashOf({static_cast<int64_t>(tiling.kernel), type, value});
  }
  return tiling;
}

// The real heuristics know nothing of the card's made-up times, so their first pick would be far
// behind. This returns by how much to slow a faster config, so that on most shapes the pick is at
// most 15% behind. About one shape in 12 is a cliff.
double FactorTowardsFirstPick(const DnnGraph& graph, const Shadow& plan, const Tiling& tiling,
                              double slowness) {
  if (plan.graph->suggestions == nullptr) return 1;
  // A caller that forbids TF32 passes over the picks that use it.
  const bool strict = graph.output().type == CUDA_R_32F && !plan.config.tensor_cores;
  const auto first = std::ranges::find_if(*plan.graph->suggestions, [&](const auto& config) {
    return config.exact && !(strict && config.tensor_cores);
  });
  if (first == plan.graph->suggestions->end()) return 1;
  const auto time_us = [&](const Tiling& of) {
    return of.TimeUs(slowness, false, /*in_graph=*/true);
  };
  const double ratio = time_us(tiling) / time_us(TilingOf(graph, *first));
  const uint64_t shape =
      HashOf({std::llround(tiling.m), std::llround(tiling.n), std::llround(tiling.k)});
  const double most_saved = shape % 12 == 0 ? 0.4 : 0.13;
  return ratio < 1 ? (1 - most_saved * std::sqrt(1 - ratio)) / ratio : 1;
}

void* AsPointer(int64_t address) {
  return reinterpret_cast<void*>(address);  // NOLINT(performance-no-int-to-ptr): it was one.
}

std::map<int64_t, void*> PointersIn(const Shadow& pack) {
  const std::vector<int64_t> uids = pack.Integers(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  const std::vector<int64_t> addresses = pack.Integers(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  std::map<int64_t, void*> pointers;
  for (size_t i = 0; i < uids.size(); ++i) pointers[uids[i]] = AsPointer(addresses.at(i));
  return pointers;
}

// Empty if the pointers will do.
std::string FaultInPack(const Memory& memory, const DnnGraph& graph,
                        const std::map<int64_t, void*>& pointers, const Range& workspace) {
  std::vector<DnnTensor> tensors = graph.inputs();
  tensors.push_back(graph.output());
  for (const DnnTensor& tensor : tensors) {
    if (!pointers.contains(tensor.uid)) return "a variant pack that lacks a tensor";
    const Range range{pointers.at(tensor.uid), tensor.Bytes()};
    if (!memory.Holds(range)) return "a tensor that does not lie in device memory";
    if (!range.AlignedTo(tensor.alignment_bytes)) return "a tensor less aligned than was said";
  }
  if (workspace.bytes > 0 && !memory.Holds(workspace)) return "a workspace that is too small";
  return workspace.AlignedTo(16) ? "" : "a workspace that is not aligned to 16 bytes";
}

}  // namespace
}  // namespace rehearsal

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
cudnnStatus_t cudnnBackendExecute(cudnnHandle_t handle, cudnnBackendDescriptor_t plan_descriptor,
                                  cudnnBackendDescriptor_t pack_descriptor) {
  using namespace rehearsal;  // NOLINT(google-build-using-namespace)
  const HandleInUse use(handle);
  if (!use.ok()) return CUDNN_STATUS_BAD_PARAM;
  const std::shared_ptr<const Shadow> plan = ShadowOf(plan_descriptor);
  const std::shared_ptr<const Shadow> pack = ShadowOf(pack_descriptor);
  if (plan == nullptr || pack == nullptr || !plan->finalized || !pack->finalized ||
      plan->type != CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ||
      pack->type != CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR) {
    return Refuse(CUDNN_STATUS_BAD_PARAM, "a plan or a variant pack that is not finalized");
  }
  const DnnGraph graph(plan->graph);
  const std::map<int64_t, void*> pointers = PointersIn(*pack);
  const Range workspace{AsPointer(pack->Integer(CUDNN_ATTR_VARIANT_PACK_WORKSPACE)),
                        plan->config.workspace_bytes};

  const Card::Access card;
  const std::string why = FaultInPack(card->memory, graph, pointers, workspace);
  if (!why.empty()) return Refuse(CUDNN_STATUS_BAD_PARAM, why);
  Plant plant = card->timeline.settings().PlantOn("cudnn", plan->config.engine);
  if (plant.mischief == Mischief::kNoMemory) {
    return CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;
  }
  const DnnTensor& output = graph.output();
  Effect effect{{pointers.at(output.uid), output.Bytes()},
                {},
                [=, tf32 = plan->config.tensor_cores, transform = plan->transform] {
                  graph.Compute(pointers, tf32, transform != Transform::kNone);
                }};
  for (const DnnTensor& input : graph.inputs()) {
    // A fused graph with no side input names the output in its place, and scales it by 0.
    const Range range{pointers.at(input.uid), input.Bytes()};
    if (range != effect.output) effect.touched.push_back(range);
  }
  Tiling tiling = TilingOf(graph, plan->config);
  // Winograd's method needs 4 products for every 9.
  if (plan->transform == Transform::kWinograd) tiling.flops_per_us *= 2.25;
  plant.time_factor *= FactorTowardsFirstPick(graph, *plan, tiling, card->timeline.Slowness());
  if (LogsLaunches())
    LogLaunch("cudnn", tiling, graph.Shape(), plan->config.engine, plan->config.knobs);
  const cudaError_t error = card->Run({use.stream(), tiling, plant, workspace, std::move(effect)});
  return error == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED_CUDART;
}
