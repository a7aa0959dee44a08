#ifndef AUTOTUNE_SERVER_SERVICE_H_
#define AUTOTUNE_SERVER_SERVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/tuner.h"

namespace autotune {

inline constexpr int kMaxRequestBytes = 16 << 20;

// The gRPC face of a Tuner, with health and reflection.
class RpcServer {
 public:
  // Port 0 takes a free one. `tuner` must outlive the server.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Tuner& tuner, const std::string& address);
  // Reports unhealthy, stops the tuner, and gives calls a moment to finish.
  virtual ~RpcServer() = default;

  virtual int port() const = 0;
};

}  // namespace autotune

#endif  // AUTOTUNE_SERVER_SERVICE_H_
