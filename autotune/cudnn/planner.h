// The Planner that lists and builds cuDNN's engine configs. Errors are as in worker/backend.h.
#ifndef AUTOTUNE_CUDNN_PLANNER_H_
#define AUTOTUNE_CUDNN_PLANNER_H_

#include <functional>
#include <memory>
#include <optional>

#include "absl/status/statusor.h"
#include "autotune/cudnn/graph.h"
#include "autotune/worker/backend.h"

namespace autotune::cudnn {

struct Context {
  // Candidates are listed for this GPU.
  Site site;
  // Plans can be launched only if this is set, and they then run on this stream.
  std::optional<cudaStream_t> stream;
  // Makes the GPU current on the calling thread.
  std::function<void()> enter_thread = [] {};
};

// `conv` must be canonical.
absl::StatusOr<std::unique_ptr<Planner>> OpenPlanner(const v1::Convolution& conv, Context context);

// Checks that cuDNN has an engine for a plain convolution. Without some of its sub-libraries, cuDNN
// raises no error and finds nothing for any problem.
absl::Status SelfTest(const Site& site);

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_PLANNER_H_
