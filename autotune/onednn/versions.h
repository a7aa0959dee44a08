// Hides all that differs between oneDNN 2 and 3.
#ifndef AUTOTUNE_ONEDNN_VERSIONS_H_
#define AUTOTUNE_ONEDNN_VERSIONS_H_

#include <array>
#include <functional>

#include "autotune/onednn/recipe.h"

namespace autotune::onednn {

// Takes an implementation and its position, and returns whether to go on.
using Visitor = std::function<bool(const dnnl::primitive_desc&, int)>;

// Visits oneDNN's implementations for these layouts, in its order. The caller supplies their
// scratchpads.
void ForEachImplementation(const dnnl::engine& engine, const Recipe& recipe,
                           const std::array<dnnl::memory::desc, 3>& layouts, bool winograd,
                           const Visitor& visit);

// Returns the execution argument that takes the bias.
int BiasArgument(const Recipe& recipe);

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_VERSIONS_H_
