// RpcServer serves the daemon's API over gRPC, with health checks and reflection. The parts in
// `Served` must outlive it.
#ifndef SERVER_RPC_SERVER_H_
#define SERVER_RPC_SERVER_H_

#include <functional>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "server/admin/overview.h"
#include "server/private/lifetime.h"
#include "server/private/on_demand_devices.h"
#include "server/rpc/auth.h"
#include "server/serving/answerer.h"

namespace autotune {

inline constexpr int kMaxRequestBytes = 16 << 20;

// Holds the paths of PEM files. Without a certificate there is no TLS.
struct TlsFiles {
  std::string certificate;
  std::string key;
  // Callers must show a certificate that this authority signed.
  std::string client_ca;
};

// Calls are passed on to these parts. Each handler gives its call only those that it uses.
struct Served {
  Answerer& answerer;
  const Overview& overview;
  const Fleet& fleet;
  Store& store;
  Committer& committer;
  JobQueue& queue;
  BackgroundJobs& background;
  Monitor& monitor;
  // Makes the calls that wait for a job end soon.
  std::function<void()> stop;
};

// Only a private daemon has these parts.
struct PrivateParts {
  OnDemandDevices& devices;
  IdleExit& idle_exit;
};

class RpcServer {
 public:
  // Port 0 takes a free one. With neither `tokens` nor client certificates, a caller's role follows
  // from its user on this host, unless the server is `open` to all.
  static absl::StatusOr<std::unique_ptr<RpcServer>> Start(const Served& served,
                                                          const std::string& address,
                                                          const TlsFiles& tls, const Tokens* tokens,
                                                          bool open, size_t call_memory_bytes);
  // Listens on a Unix socket at `path` that only this process's user can reach. Only such a server
  // lets a caller choose the libraries that its workers load.
  static absl::StatusOr<std::unique_ptr<RpcServer>> StartPrivate(const Served& served,
                                                                 const PrivateParts& parts,
                                                                 const std::string& path,
                                                                 size_t call_memory_bytes);
  // Reports unhealthy, calls Served::stop, and gives calls a moment to finish.
  virtual ~RpcServer() = default;

  virtual int port() const = 0;
  // Call it more than once a second. In gRPC 1.51, the threads that take calls sleep for 100 ms
  // after each second without one, and a call that comes then has to wait.
  virtual void KeepAwake() = 0;
  // Drops the callers that have stopped reading, if memory is short.
  virtual void Sweep() = 0;
  // Sets the health services' status: "devices" follows `devices`, and the others follow `store`.
  virtual void SetHealth(bool store, bool devices) = 0;

  // Makes a real call, on a new connection to the daemon's port. Its status is that of the call,
  // which fails with the store's fault.
  virtual absl::Status Probe() = 0;
};

}  // namespace autotune

#endif  // SERVER_RPC_SERVER_H_
