// Questions to the CUDA driver that the process has loaded. Nothing here links or loads it.
#ifndef AUTOTUNE_CLIENT_PRELOAD_DRIVER_H_
#define AUTOTUNE_CLIENT_PRELOAD_DRIVER_H_

#include <cuda.h>

#include "client/preload/calls.h"

namespace autotune::preload {

// The ordinal of the GPU that a call of this thread runs on.
int CurrentGpu();
Gpu DescribeGpu(CUdevice device);
// False in doubt.
bool IsOutsideCapture(CUstream stream);

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_DRIVER_H_
