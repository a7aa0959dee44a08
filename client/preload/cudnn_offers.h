// Inserts the daemon's convolution offers among the results of one of cuDNN's heuristics.
#ifndef CLIENT_PRELOAD_CUDNN_OFFERS_H_
#define CLIENT_PRELOAD_CUDNN_OFFERS_H_

#include <optional>
#include <span>
#include <vector>

#include "client/preload/calls.h"
#include "client/preload/cudnn_real.h"

namespace autotune::preload {

bool UsesTensorCores(cudnnBackendDescriptor_t config);

// Holds the offers that cuDNN accepts for one graph, each with its place in a heuristic's results.
class HeuristicPatch {
 public:
  // `heuristic` must be finalized, and be for `graph`. `f32` says whether the graph's data is f32.
  HeuristicPatch(const Reply& reply, bool f32, cudnnBackendDescriptor_t graph,
                 cudnnBackendDescriptor_t heuristic);

  size_t size() const { return entries_.size(); }

  // Shortens the list for a program that would time every result. Of cuDNN's own results, it keeps
  // only the first that no setting and no lack of memory can rule out, or none if an offer is that
  // safe. It does nothing if there is no offer, or no such result.
  void SpareTrials(cudnnBackendDescriptor_t heuristic);
  // Returns whether the program must get only this patch's entries, and none from the heuristic.
  bool replaces_results() const { return replaces_results_; }

  // Fills the program's empty configs at this patch's places. For each config that it fills, it
  // returns the offer's index, or -1 for a result of cuDNN's own. On a failure the vector is empty.
  std::vector<std::optional<int64_t>> Fill(std::span<cudnnBackendDescriptor_t const> configs) const;

 private:
  struct Entry {
    bool Configure(cudnnBackendDescriptor_t config) const;

    // This is the offer's index in the reply, or -1 for a result of cuDNN's own.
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
