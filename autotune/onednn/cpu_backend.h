#ifndef AUTOTUNE_ONEDNN_CPU_BACKEND_H_
#define AUTOTUNE_ONEDNN_CPU_BACKEND_H_

#include <memory>

#include "autotune/worker/backend.h"

namespace autotune::onednn {

// Returns a backend that runs oneDNN on this host's CPU.
std::unique_ptr<Backend> MakeCpuBackend();

}  // namespace autotune::onednn

#endif  // AUTOTUNE_ONEDNN_CPU_BACKEND_H_
