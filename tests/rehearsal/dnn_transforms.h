// Winograd and FFT engines. The real library refuses its own without a GPU, since they call
// cuBLASLt, so the card adds one of each to a plain 2-D convolution. They have no knobs. Their
// numbers, times and errors are made up.
#ifndef AUTOTUNE_TESTS_REHEARSAL_DNN_TRANSFORMS_H_
#define AUTOTUNE_TESTS_REHEARSAL_DNN_TRANSFORMS_H_

#include "tests/rehearsal/dnn_shadow.h"

namespace rehearsal {

// For an engine that the real library has refused.
Transform TransformOf(const Shadow& engine);

// cudnnBackendFinalize and cudnnBackendGetAttribute, for a descriptor that has a transform.
cudnnStatus_t FinalizeTransform(Shadow& shadow);
cudnnStatus_t GetOfTransform(const Shadow& shadow, Shadow::Attribute attribute, int64_t most,
                             int64_t* count, void* values);

}  // namespace rehearsal

#endif  // AUTOTUNE_TESTS_REHEARSAL_DNN_TRANSFORMS_H_
