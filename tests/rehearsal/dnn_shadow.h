// What has been set on cuDNN's descriptors. The real library keeps no way to read a graph back.
#ifndef AUTOTUNE_TESTS_REHEARSAL_DNN_SHADOW_H_
#define AUTOTUNE_TESTS_REHEARSAL_DNN_SHADOW_H_

#include <cudnn_graph.h>

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

namespace rehearsal {

enum class Transform : uint8_t { kNone, kWinograd, kFft };

struct Shadow {
  using Attribute = cudnnBackendAttributeName_t;

  // Whole numbers, enumerators and pointers.
  std::vector<int64_t> Integers(Attribute attribute) const {
    return integers.contains(attribute) ? integers.at(attribute) : std::vector<int64_t>();
  }
  int64_t Integer(Attribute attribute, int64_t otherwise = 0) const {
    return integers.contains(attribute) ? integers.at(attribute).at(0) : otherwise;
  }
  double Real(Attribute attribute, double otherwise) const {
    return reals.contains(attribute) ? reals.at(attribute) : otherwise;
  }
  // Null if it is not set.
  const Shadow* Part(Attribute attribute) const {
    return parts.contains(attribute) ? parts.at(attribute).at(0).get() : nullptr;
  }

  cudnnBackendDescriptorType_t type;
  std::map<Attribute, std::vector<int64_t>> integers;
  std::map<Attribute, double> reals;
  std::map<Attribute, std::vector<std::shared_ptr<const Shadow>>> parts;
  // Of an engine, a heuristic, a config or a plan.
  std::shared_ptr<const Shadow> graph;
  bool finalized = false;

  cudnnBackendDescriptor_t self = nullptr;
  // Of an engine that the card adds to the real library's, and of its configs and plans.
  Transform transform = Transform::kNone;

  // Of a finalized plan.
  struct Config {
    int64_t engine = 0;
    std::map<int64_t, int64_t> knobs;
    int64_t workspace_bytes = 0;
    bool compiled = false;
    bool tensor_cores = false;
    // It is deterministic, and keeps full precision.
    bool exact = true;
  } config;
  // Of a graph, once a plan for it is made: what the heuristics suggest, best first.
  mutable std::shared_ptr<const std::vector<Config>> suggestions;
  // Of a plan, and of a config that was read from a plan whose compilation is acted out.
  cudnnBackendDescriptor_t real_config = nullptr;
};

// Null for what is no descriptor.
std::shared_ptr<Shadow> ShadowOf(const void* descriptor);

// Marks a cuDNN handle as in use by this thread. No two threads may use one at once.
class HandleInUse {
 public:
  explicit HandleInUse(cudnnHandle_t handle);
  HandleInUse(const HandleInUse&) = delete;
  HandleInUse& operator=(const HandleInUse&) = delete;
  ~HandleInUse();

  // False, and the refusal is logged, if it is not alive or another thread has it.
  bool ok() const { return handle_ != nullptr; }
  cudaStream_t stream() const;

 private:
  cudnnHandle_t handle_ = nullptr;
};

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_DNN_SHADOW_H_
