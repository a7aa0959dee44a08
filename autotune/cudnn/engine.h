// Wraps cuDNN's engines, their knobs and the plans that they make. cuDNN's errors are converted by
// Check, in descriptor.h.
#ifndef AUTOTUNE_CUDNN_ENGINE_H_
#define AUTOTUNE_CUDNN_ENGINE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "autotune/cudnn/graph.h"
#include "autotune/problem/algorithm.h"

namespace autotune::cudnn {

struct KnobRange {
  cudnnBackendKnobType_t type;
  int64_t minimum;
  int64_t maximum;
  int64_t step;
};

// Represents one engine on one graph. Not thread-safe.
class Engine {
 public:
  // Returns UNIMPLEMENTED if the engine does not take this graph, as most do not.
  static absl::StatusOr<Engine> Create(const Graph& graph, int64_t index);

  int64_t index() const { return index_; }
  bool Has(cudnnBackendNumericalNote_t note) const;
  bool Has(cudnnBackendBehaviorNote_t note) const;
  absl::StatusOr<std::vector<KnobRange>> KnobRanges() const;

  // Returns nothing if the engine does not take these values. Knobs that are left out stay unset.
  std::optional<Descriptor> Configure(const Knobs& knobs);
  // For an engine that compiles at run time, this takes seconds and a driver.
  absl::StatusOr<Descriptor> MakePlan(const Descriptor& config) const;

 private:
  Engine(Graph graph, int64_t index) : graph_(std::move(graph)), index_(index) {}

  Graph graph_;
  int64_t index_;
  Descriptor engine_{CUDNN_BACKEND_ENGINE_DESCRIPTOR};
  std::vector<cudnnBackendNumericalNote_t> numerical_notes_;
  std::vector<cudnnBackendBehaviorNote_t> behavior_notes_;
  absl::flat_hash_map<std::pair<int64_t, int64_t>, Descriptor> choices_;
};

// Returns what a heuristic suggests, best first. The workspace sizes are not set.
absl::StatusOr<std::vector<v1::AlgorithmProto>> Suggestions(const Graph& graph,
                                                            cudnnBackendHeurMode_t mode);

// Builds the plan that an answer stands for.
absl::StatusOr<Descriptor> MakePlan(const Graph& graph, const v1::AlgorithmProto& algorithm);

// Returns text like "engine 23 tile_size=1 stages=3".
std::string Describe(int64_t engine, const Knobs& knobs);

// Returns the name and version of the cuDNN that this process has loaded.
v1::Library LoadedLibrary();

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_ENGINE_H_
