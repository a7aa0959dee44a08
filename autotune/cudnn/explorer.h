#ifndef AUTOTUNE_CUDNN_EXPLORER_H_
#define AUTOTUNE_CUDNN_EXPLORER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "autotune/cudnn/engine.h"
#include "autotune/v1/result.pb.h"

namespace autotune::cudnn {

// Returns whether an engine computes by Winograd's method although it carries no note that says so.
bool IsUnnotedTransform(const v1::Convolution& conv, int64_t engine);

// Turns the engines and knobs of one graph into candidates. Not thread-safe.
class Explorer {
 public:
  // `conv` must outlive the explorer.
  Explorer(const v1::Convolution& conv, Graph graph) : conv_(conv), graph_(std::move(graph)) {}

  const Graph& graph() const { return graph_; }

  // Returns null if the engine does not take the graph, or the problem rules out its numerics.
  Engine* Find(int64_t index);
  // Returns nothing if cuDNN does not take the config.
  std::optional<v1::Candidate> Try(int64_t index, const Knobs& knobs);

  // Returns whether memory ran out in any attempt, so that a valid config may have been missed.
  bool missed_any() const { return missed_any_; }

 private:
  bool Admissible(const Engine& engine) const;
  template <typename T>
  bool Made(const absl::StatusOr<T>& value) {
    missed_any_ |= absl::IsResourceExhausted(value.status());
    return value.ok();
  }

  const v1::Convolution& conv_;
  Graph graph_;
  std::map<int64_t, std::optional<Engine>> engines_;
  bool missed_any_ = false;
};

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_EXPLORER_H_
