// Connects the preloaded library to `autotunectl run`, which launched the program. Thread-safe.
#ifndef AUTOTUNE_CLIENT_PRELOAD_LAUNCHER_H_
#define AUTOTUNE_CLIENT_PRELOAD_LAUNCHER_H_

#include <cuda.h>

#include "client/preload/call_counters.h"
#include "client/preload/calls.h"

namespace autotune::preload {

// Returns the run's counters, or null if the process is not part of a run.
CallCounters* RunCallCounters();

// Fills in the request's GPU and whether a call on `stream` may wait, and sends it. If `run` does
// not reply, this call and all later ones return no offers and the last row of the counters.
Reply AskRun(Request request, CUstream stream);

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_LAUNCHER_H_
