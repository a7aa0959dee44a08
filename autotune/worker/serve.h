// Serve is the main loop of a worker. It answers the daemon on kWorkerFd, and decides nothing. The
// process ends when the daemon goes, even in the middle of a kernel. An error from `make_backend`
// is the reply to the first request.
#ifndef AUTOTUNE_WORKER_SERVE_H_
#define AUTOTUNE_WORKER_SERVE_H_

#include <functional>
#include <memory>

#include "absl/status/statusor.h"
#include "autotune/worker/backend.h"

namespace autotune {

[[noreturn]] void Serve(
    const std::function<absl::StatusOr<std::unique_ptr<Backend>>()>& make_backend);

}  // namespace autotune

#endif  // AUTOTUNE_WORKER_SERVE_H_
