// What a program has set on cuDNN's descriptors, which cuDNN does not let anyone read back.
#ifndef CLIENT_PRELOAD_CUDNN_NOTES_H_
#define CLIENT_PRELOAD_CUDNN_NOTES_H_

#include <cudnn_graph.h>

#include <atomic>
#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "client/preload/call_counters.h"
#include "client/preload/calls.h"

namespace autotune::preload {

class HeuristicPatch;

// As with its descriptor, one thread at a time changes it.
struct Note {
  using Attribute = cudnnBackendAttributeName_t;

  // Null for a kind of descriptor that has no part in a convolution's plan.
  static std::shared_ptr<Note> For(cudnnBackendDescriptorType_t type);

  // For an attribute that holds no descriptors.
  void SetValues(Attribute attribute, cudnnBackendAttributeType_t tag, int64_t count,
                 const void* values);
  // Null stands for a descriptor that has no note.
  void SetParts(Attribute attribute, std::vector<std::shared_ptr<const Note>> notes);
  int64_t Number(Attribute attribute, int64_t otherwise) const;

  cudnnBackendDescriptorType_t type;
  std::map<Attribute, std::vector<int64_t>> numbers;
  std::map<Attribute, std::vector<std::shared_ptr<const Note>>> parts;
  // It has a setting that no problem can express.
  bool doubtful = false;

  // The rest is known of a finalized graph with a convolution, and passes to what is made from it.
  struct Convolution {
    ConvCall call;
    cudnnBackendDescriptor_t graph;
    cudnnHandle_t handle;
    // Set once the program has asked a heuristic about the graph.
    CallCounters::Row* row = nullptr;
    // The program times the plans that it makes, and then picks one.
    bool on_trial = false;
    // The index of the offer that a config or a plan was made from, or -1.
    int64_t offer = -1;
    // What that config was made of, which cuDNN may still point to.
    std::shared_ptr<const HeuristicPatch> patch;
  };
  std::optional<Convolution> convolution;
  // Of a heuristic: the program gets none of its own results.
  bool hides_results = false;
  // Of a plan.
  CallCounters::Counter* counter = nullptr;
  // It runs f32 on tensor cores, which has not been counted yet.
  std::atomic<bool> shows_tf32 = false;
  // The round of trials in which it first ran, or 0.
  std::atomic<uint64_t> trial_round = 0;
};

// Empty for a graph with no convolution. One that has more, or is in doubt, gives a rank of 0.
std::optional<ConvCall> CallOfGraph(const Note& graph);

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_CUDNN_NOTES_H_
