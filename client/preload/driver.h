// Queries the CUDA driver that the process has loaded, and never links or loads it. All functions
// are thread-safe. If a query fails, CurrentGpu returns 0 and DescribeGpu returns all zeros.
#ifndef AUTOTUNE_CLIENT_PRELOAD_DRIVER_H_
#define AUTOTUNE_CLIENT_PRELOAD_DRIVER_H_

#include <cuda.h>

#include "client/preload/calls.h"

namespace autotune::preload {

// Returns the ordinal of the GPU that this thread's calls run on.
int CurrentGpu();
Gpu DescribeGpu(CUdevice device);
// Returns true only if the driver confirms that `stream` is not capturing a CUDA graph.
bool IsOutsideCapture(CUstream stream);

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_DRIVER_H_
