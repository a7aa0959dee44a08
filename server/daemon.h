// Makes the parts of the daemon, connects them and runs them.
#ifndef SERVER_DAEMON_H_
#define SERVER_DAEMON_H_

#include <cstddef>
#include <string>

#include "absl/status/status.h"
#include "autotune/base/address.h"
#include "server/devices/open_devices.h"
#include "server/rpc/server.h"

namespace autotune {

// Holds the command line's flags. main.cc describes each.
struct DaemonFlags {
  std::string db = "autotuned.db";
  std::string listen = kDefaultAddress;
  std::string metrics;
  DeviceFlags devices;
  std::string record;
  double idle_timeout_s = 60;
  size_t max_jobs = 100'000;
  size_t call_memory_mib = MemoryBudget::kDefaultBytes >> 20;
  std::string cluster;
  double lease_s = 15;
  TlsFiles tls;
  std::string tokens;
  bool insecure = false;
  bool insecure_metrics = false;
  std::string private_folder;
  double exit_after_s = 300;
};

// Serves until SIGTERM or SIGINT. SIGHUP reads the tokens again. INVALID_ARGUMENT is a wrong flag.
absl::Status RunDaemon(const DaemonFlags& flags);

}  // namespace autotune

#endif  // SERVER_DAEMON_H_
