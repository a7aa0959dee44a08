#ifndef SERVER_RPC_METRICS_H_
#define SERVER_RPC_METRICS_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/admin/overview.h"

namespace autotune {

// Serves the daemon's own counts to Prometheus, at /metrics. docs/operations.md lists them.
class MetricsServer {
 public:
  // Port 0 takes a free one.
  static absl::StatusOr<std::unique_ptr<MetricsServer>> Start(const Overview& overview,
                                                              const std::string& address);
  virtual ~MetricsServer() = default;

  virtual int port() const = 0;
};

}  // namespace autotune

#endif  // SERVER_RPC_METRICS_H_
