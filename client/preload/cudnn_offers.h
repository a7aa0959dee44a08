// The daemon's convolution offers, and how they join the results of one of cuDNN's heuristics.
#ifndef CLIENT_PRELOAD_CUDNN_OFFERS_H_
#define CLIENT_PRELOAD_CUDNN_OFFERS_H_

#include <optional>
#include <span>
#include <vector>

#include "client/preload/calls.h"
#include "client/preload/cudnn_real.h"

namespace autotune::preload {

bool UsesTensorCores(cudnnBackendDescriptor_t config);

// The offers that cuDNN accepts for one graph, each with its place among a heuristic's results.
class HeuristicPatch {
 public:
  // `heuristic` must be finalized, and for `graph`, whose data is f32 if `f32`.
  HeuristicPatch(const Reply& reply, bool f32, cudnnBackendDescriptor_t graph,
                 cudnnBackendDescriptor_t heuristic);

  size_t size() const { return entries_.size(); }

  // For a program that would time all the results. It leaves of cuDNN's own only the first that no
  // setting and no lack of memory can rule out, or none if an offer is like that. It does nothing
  // if there is no offer, or no such result.
  void SpareTrials(cudnnBackendDescriptor_t heuristic);
  // The program then gets none of the heuristic's results.
  bool replaces_results() const { return replaces_results_; }

  // Fills some of the program's empty configs. For each of those it returns the index of its offer,
  // or -1 for one of cuDNN's own. On a failure it returns no entries.
  std::vector<std::optional<int64_t>> Fill(std::span<cudnnBackendDescriptor_t const> configs) const;

 private:
  struct Entry {
    bool Configure(cudnnBackendDescriptor_t config) const;

    // -1 for a result of cuDNN's own.
    int64_t offer;
    size_t place;
    OwnDescriptor engine;
    std::vector<OwnDescriptor> choices;
  };

  void Add(const Offer& offer, int64_t index, size_t after_own);

  const bool f32_;
  cudnnBackendDescriptor_t graph_;
  bool has_offer_without_tf32_ = false;
  bool replaces_results_ = false;
  std::vector<Entry> entries_;
};

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_CUDNN_OFFERS_H_
