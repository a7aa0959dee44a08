#ifndef SERVER_SERVICE_H_
#define SERVER_SERVICE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/auth.h"
#include "server/node.h"

namespace autotune {

inline constexpr int kMaxRequestBytes = 16 << 20;
// Each holds a thread. Lookups are not counted, so they go on when the limit is reached.
inline constexpr int kMaxLongCalls = 1000;

// Paths of PEM files. Without a certificate there is no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // Callers must show a certificate that it signed.
  std::string client_ca;
};

// The daemon's gRPC face, with health and reflection.
class RpcServer {
 public:
  // Port 0 takes a free one. With null `tokens`, every caller has every role.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(Node& node, const std::string& address,
                                                          const TlsFiles& tls,
                                                          const Tokens* tokens);
  // Reports unhealthy, stops the node, and gives calls a moment to finish.
  virtual ~RpcServer() = default;

  virtual int port() const = 0;
  // For the health service "devices".
  virtual void SetDevicesHealthy(bool healthy) = 0;
};

}  // namespace autotune

#endif  // SERVER_SERVICE_H_
