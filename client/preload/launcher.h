// How the library reaches `autotunectl run`, which launched the program.
#ifndef AUTOTUNE_CLIENT_PRELOAD_LAUNCHER_H_
#define AUTOTUNE_CLIENT_PRELOAD_LAUNCHER_H_

#include <cuda.h>

#include "client/preload/call_counters.h"
#include "client/preload/calls.h"

namespace autotune::preload {

// Null outside a run.
CallCounters* RunCallCounters();

// Fills in the request's GPU, and whether a call on `stream` may wait, and sends it. If `run`
// does not reply, the reply has no offers and the last row of the counters, and so have all later
// ones.
Reply AskRun(Request request, CUstream stream);

}  // namespace autotune::preload

#endif  // AUTOTUNE_CLIENT_PRELOAD_LAUNCHER_H_
