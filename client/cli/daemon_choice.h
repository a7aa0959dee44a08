// Decides which daemon a command talks to: the one that is named, or else the one at the default
// address, or else the user's private one.
#ifndef CLIENT_CLI_DAEMON_CHOICE_H_
#define CLIENT_CLI_DAEMON_CHOICE_H_

#include <cstdint>

#include "absl/status/status.h"
#include "client/cli/options.h"

namespace autotune::cli {

enum class DaemonNeed : uint8_t {
  // A private daemon is started only if it has a store.
  kAnswers,
  // As kAnswers, or as kTarget if the daemon knows several devices or library versions.
  kOneTarget,
  // It also opens its devices, as it does for a flag that asks for a guess or a tuning.
  kDevices,
  // As kDevices, and a request that names no device or library means those that were opened.
  kTarget,
};

// These two make `options` name the private daemon, if that is the one to use. They leave `options`
// alone if there is another daemon, or none. The second makes a private store if there is none, and
// opens no device.
absl::Status ChooseDaemon(DaemonNeed need, Options& options);
absl::Status ChooseOrStartDaemon(Options& options);

}  // namespace autotune::cli

#endif  // CLIENT_CLI_DAEMON_CHOICE_H_
