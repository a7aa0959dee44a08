// Runs a convolution with the algorithm of an answer. Link with autotuned::cudnn.
//
// Making a plan can take as long as compiling a kernel, so keep it for later launches.
//
//   absl::Status Convolve(cudnnHandle_t handle, const autotune::v1::Problem& problem,
//                         const autotune::v1::Answer& answer, const autotune::Buffers& buffers) {
//     const auto plan = autotune::ConvolutionPlan::Create(handle, problem, answer);
//     return plan.ok() ? plan->Launch(buffers) : plan.status();
//   }

#ifndef AUTOTUNED_CUDNN_PLAN_H_
#define AUTOTUNED_CUDNN_PLAN_H_

#include <cudnn_graph.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "autotune/v1/service.pb.h"
#include "buffers.h"

namespace autotune {

// Returns this process's cuDNN version. Add it to ClientOptions::target, so that the answers fit.
v1::Library LoadedCudnn();

// Holds an answer as a cuDNN plan, built by the code that measured it. Not thread-safe.
class ConvolutionPlan {
 public:
  // Returns NOT_FOUND for a miss, and FAILED_PRECONDITION for an answer under another cuDNN
  // version. The handle must outlive the plan, and be on the answer's device model.
  static absl::StatusOr<ConvolutionPlan> Create(cudnnHandle_t handle, const v1::Problem& problem,
                                                const v1::Answer& answer);
  // Works like Create on a host with no GPU, for a device that is described in cuDNN's JSON form.
  // Such a plan can be inspected, but not launched.
  static absl::StatusOr<ConvolutionPlan> CreateFor(const std::string& device_json,
                                                   const v1::Problem& problem,
                                                   const v1::Answer& answer);

  // Returns the execution plan, for a caller's own cudnnBackendExecute. This object owns it.
  cudnnBackendDescriptor_t get() const;
  // Returns the least that Buffers::workspace must hold.
  uint64_t workspace_bytes() const;

  // Queues one run on the handle's stream.
  absl::Status Launch(const Buffers& buffers) const;

 private:
  struct Parts;
  explicit ConvolutionPlan(std::shared_ptr<const Parts> parts) : parts_(std::move(parts)) {}

  std::shared_ptr<const Parts> parts_;
};

}  // namespace autotune

#endif  // AUTOTUNED_CUDNN_PLAN_H_
