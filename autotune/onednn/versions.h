// All that differs between oneDNN 2 and 3.
#ifndef AUTOTUNE_ONEDNN_VERSIONS_H_
#define AUTOTUNE_ONEDNN_VERSIONS_H_

#include <array>

#include "autotune/onednn/recipe.h"

namespace autotune::onednn {

// The first of oneDNN's implementations for these layouts, or an empty handle. The caller supplies
// the scratchpad.
dnnl::primitive_desc FirstImplementation(const dnnl::engine& engine, const Recipe& recipe,
                                         const std::array<dnnl::memory::desc, 3>& layouts,
                                         bool winograd);

// The execution argument that takes the bias.
int BiasArgument(const Recipe& recipe);

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_VERSIONS_H_
