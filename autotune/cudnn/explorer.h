#ifndef AUTOTUNE_CUDNN_EXPLORER_H_
#define AUTOTUNE_CUDNN_EXPLORER_H_

#include <cstdint>
#include <map>
#include <optional>
#include <utility>

#include "autotune/cudnn/engine.h"
#include "autotune/v1/result.pb.h"

namespace autotune::cudnn {

// Whether an engine computes by Winograd's method although it carries no note that says so.
bool IsUnnotedTransform(const v1::Convolution& conv, int64_t engine);

// Turns the engines and knobs of one graph into candidates. Not thread-safe.
class Explorer {
 public:
  // `conv` must outlive it.
  Explorer(const v1::Convolution& conv, Graph graph) : conv_(conv), graph_(std::move(graph)) {}

  const Graph& graph() const { return graph_; }

  // Null for an engine that does not take the graph, or whose numerics the problem rules out.
  Engine* Find(int64_t index);
  // Empty if cuDNN does not take the config.
  std::optional<v1::Candidate> Try(int64_t index, const Knobs& knobs);

  // Whether memory ran out for something, which may then have been valid.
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
