// Records what a program sets on cuDNN's backend descriptors, since cuDNN does not let anyone read
// it back. Each descriptor that has a part in a convolution's plan gets one Note.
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

// A note is not thread-safe. As with its descriptor, only one thread at a time may change it.
struct Note {
  using Attribute = cudnnBackendAttributeName_t;

  // Returns a new note, or null if that type of descriptor has no part in a convolution's plan.
  static std::shared_ptr<Note> For(cudnnBackendDescriptorType_t type);

  // Records an attribute whose values are not descriptors.
  void SetValues(Attribute attribute, cudnnBackendAttributeType_t tag, int64_t count,
                 const void* values);
  // Records an attribute whose values are descriptors. A descriptor with no note is given as null.
  void SetParts(Attribute attribute, std::vector<std::shared_ptr<const Note>> notes);
  int64_t Number(Attribute attribute, int64_t otherwise) const;

  cudnnBackendDescriptorType_t type;
  std::map<Attribute, std::vector<int64_t>> numbers;
  std::map<Attribute, std::vector<std::shared_ptr<const Note>>> parts;
  // This is true if the descriptor has a setting that no problem can express.
  bool doubtful = false;

  // A graph with a convolution gets this when it is finalized. The heuristics, engines, configs and
  // plans that are made from the graph each get a copy.
  struct Convolution {
    ConvCall call;
    cudnnBackendDescriptor_t graph;
    cudnnHandle_t handle;
    // The row is set once the program has asked a heuristic about the graph, or has made a plan.
    CallCounters::Row* row = nullptr;
    // This is true if the program times its plans and then picks one, as `cudnn.benchmark` does.
    bool on_trial = false;
    // This is the index of the offer that a config or a plan was made from, or -1 if none was.
    int64_t offer = -1;
    // The patch owns the engine and the knobs of an offer's config, which cuDNN may still point to.
    std::shared_ptr<const HeuristicPatch> patch;
  };
  std::optional<Convolution> convolution;
  // On a heuristic, this is true if the program must get none of cuDNN's own results.
  bool hides_results = false;
  // On a plan, this points to the counter of its launches.
  CallCounters::Counter* counter = nullptr;
  // This is true if the plan runs f32 on tensor cores, until a launch has counted that in its row.
  std::atomic<bool> shows_tf32 = false;
  // This is the round of the program's trials in which the plan first ran, or 0 if there is none.
  std::atomic<uint64_t> trial_round = 0;
};

// Returns the graph's convolution, or nothing if it has none. The rank is 0 if the graph has other
// operations too, or a setting that no problem can express.
std::optional<ConvCall> CallOfGraph(const Note& graph);

}  // namespace autotune::preload

#endif  // CLIENT_PRELOAD_CUDNN_NOTES_H_
