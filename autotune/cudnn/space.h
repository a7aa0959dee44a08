// Decides which knob values the sweep tries on an engine. docs/libraries.md describes them.
#ifndef AUTOTUNE_CUDNN_SPACE_H_
#define AUTOTUNE_CUDNN_SPACE_H_

#include <cstdint>
#include <set>
#include <vector>

#include "autotune/cudnn/engine.h"
#include "autotune/problem/knob_space.h"

namespace autotune::cudnn {

// A config is a kernel laid under a variant. The variant says how the work is divided: its split
// counts, how the parts are added up, and its cluster shape.
struct EngineSpace {
  KnobSpace kernels;
  std::vector<Knobs> variants;
  // Few kernels are valid, so each is first tried with these variants alone, in this order.
  std::vector<Knobs> probes;
};

// Returns whether the knob is a number of parts that the work is split into.
bool IsSplitCount(int64_t knob);

// Returns an engine's space. Its split counts are the powers of two and `more_splits`.
EngineSpace SpaceOf(const std::vector<KnobRange>& ranges, const std::set<int64_t>& more_splits);

}  // namespace autotune::cudnn

#endif  // AUTOTUNE_CUDNN_SPACE_H_
