#ifndef AUTOTUNE_ONEDNN_PLANNER_H_
#define AUTOTUNE_ONEDNN_PLANNER_H_

#include <cstdint>
#include <memory>

#include "absl/status/statusor.h"
#include "autotune/worker/backend.h"

namespace autotune::onednn {

// An algorithm's id is its position in oneDNN's list of implementations under these knobs.
enum Knob : uint8_t {
  // Selects the tensors that are copied into the implementation's own layout: 0 none, 1 the
  // weights, 2 all. The copies are part of every timed run, and use the workspace.
  kRepack = 0,
  kWinograd = 1,
};

absl::StatusOr<std::unique_ptr<Planner>> OpenPlanner(const Problem& problem);

void AddLibraryTo(v1::Device& device);

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_PLANNER_H_
