// Builds the operation graph that XLA builds for a convolution. An engine index has a meaning only
// on one graph, so the nodes, their order, and the tensors' types all follow XLA. A Graph is not
// thread-safe, so each thread builds its own.
#ifndef AUTOTUNE_CUDNN_GRAPH_H_
#define AUTOTUNE_CUDNN_GRAPH_H_

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "autotune/cudnn/descriptor.h"
#include "autotune/v1/problem.pb.h"
#include "autotuned/buffers.h"

namespace autotune::cudnn {

struct DescribedGpu {
  // The text is cuDNN's JSON form of a device, as in devices/.
  std::string json;
};
struct CudaOrdinal {
  int32_t value;
};
// A Site is the GPU that a graph is built for. Only plans made with a handle are launched.
using Site = std::variant<DescribedGpu, CudaOrdinal, cudnnHandle_t>;

// Returns the site's device properties, or nothing if the site is a handle.
absl::StatusOr<std::optional<Descriptor>> DevicePropertiesOf(const Site& site);

class Graph {
 public:
  // `conv` must be canonical.
  static absl::StatusOr<Graph> Create(const v1::Convolution& conv, const Site& site);

  const Descriptor& descriptor() const { return graph_; }
  // Returns null unless the graph's site is a handle.
  cudnnHandle_t handle() const { return handle_; }
  // Sets the device on an engine, a heuristic or a plan. A heuristic without one finds nothing,
  // and reports success.
  void SetDevice(Descriptor& descriptor, Descriptor::Attribute attribute) const;

  // Builds the variant pack that cudnnBackendExecute takes.
  absl::StatusOr<Descriptor> VariantPack(const Buffers& buffers) const;

  struct Argument {
    int64_t uid;
    Slot slot;
  };

 private:
  Graph() = default;

  Descriptor graph_{CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR};
  cudnnHandle_t handle_ = nullptr;
  std::optional<Descriptor> properties_;
  std::vector<Argument> arguments_;
};

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_GRAPH_H_
