// A lenient layer over the rehearsal card, on which the real JAX and PyTorch run.
//
// Their calls to cuDNN and cuBLASLt reach the card, which checks and times them. Their own kernels
// do nothing, so no output means anything, and none is computed. All streams are the card's default
// stream, unless they are being captured, and a copy is done when its call returns.
#ifndef AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LAYER_H_
#define AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LAYER_H_

#include <cuda.h>

#include "tests/rehearsal/card.h"

// The card's own function of that name, which the layer may hide.
#define STRICT(name)                                                                            \
  ([] {                                                                                         \
    static const auto kStrict =                                                                 \
        reinterpret_cast<decltype(&(name))>(rehearsal::RealFunction("librehearsal.so", #name)); \
    return kStrict;                                                                             \
  }())

namespace rehearsal {

// The driver numbers its errors as the runtime does.
inline CUresult DriverResult(cudaError_t error) { return static_cast<CUresult>(error); }

// For a stream, a module or the like, of which the layer keeps nothing. No two are equal.
template <typename Handle>
void MakeUp(Handle* handle) {
  *handle = reinterpret_cast<Handle>(new char);
}

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_FRAMEWORKS_LAYER_H_
