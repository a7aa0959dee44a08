// Writes the daemon's own counts in Prometheus' text format. docs/operations.md lists them.
#ifndef SERVER_RPC_METRICS_H_
#define SERVER_RPC_METRICS_H_

#include <string>

#include "server/admin/overview.h"

namespace autotune {

std::string MetricsText(const Overview& overview, bool ready);

}  // namespace autotune

#endif  // SERVER_RPC_METRICS_H_
