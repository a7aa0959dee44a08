// Passes the calls of a program's own tuners on to the daemon, under the options of its run. It
// keeps their claims alive, and counts what they have taken and tuned.
#ifndef CLIENT_RUN_CONFIG_RELAY_H_
#define CLIENT_RUN_CONFIG_RELAY_H_

#include <sys/types.h>

#include <atomic>
#include <map>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "autotune/v1/model.pb.h"
#include "autotune/v1/run.pb.h"
#include "client/run/daemon_link.h"
#include "client/run/run_options.h"

namespace autotune::run {

// Thread-safe. The arguments must outlive it.
class ConfigRelay {
 public:
  ConfigRelay(DaemonLink& daemon, const RunOptions& options, Notes& notes);

  void Describe(const wire::ProcessDevices& devices, pid_t from);
  // After an error, the tuner goes on by itself. The user has then been told, if that is needed.
  absl::Status Call(wire::ConfigCall call, pid_t from, wire::ConfigOutcome& outcome);

  // Has the daemon count the prefetched configs that were taken since the last call.
  void ReportHits();

  // Returns one entry for each tuner and device model. A kernel counts once, however many
  // processes have met it.
  std::vector<v1::SharedTunings> Totals() const;

 private:
  // What has become of one kernel in this run.
  struct Kernel {
    v1::ConfigKey key;
    double saved_s = 0;
    // A run that has waited for a config has saved no time by it.
    bool waited = false;
    bool tuned = false;
    bool pushed = false;
  };
  // A claim belongs to a process, and is for an encoded ConfigKey.
  using Claim = std::pair<pid_t, std::string>;

  // Returns "" if neither the process nor an ancestor has described the device.
  std::string ModelOfDevice(pid_t process, const std::string& name) const;
  v1::ClaimConfigRequest ClaimOf(const v1::ConfigKey& key, pid_t from) const;
  void Prefetch(const wire::ConfigCall& call, wire::ConfigOutcome& outcome);
  absl::StatusOr<v1::ConfigReply> Forward(const wire::ConfigCall& call, pid_t from);
  absl::StatusOr<v1::ConfigReply> TakeClaim(const v1::ConfigKey& key, pid_t from);
  absl::StatusOr<v1::ConfigReply> Push(v1::KernelConfig config, pid_t from);
  // Stops renewing the process's claim, and returns whether it had one.
  bool DropClaim(const v1::ConfigKey& key, pid_t from);
  void RenewClaims(const std::stop_token& stop);
  void Count(const wire::ConfigCall& call, const v1::ConfigReply& reply);

  DaemonLink& daemon_;
  const RunOptions& options_;
  Notes& notes_;
  const std::string run_id_;
  std::atomic<bool> may_push_;
  mutable Mutex mutex_;
  std::map<std::pair<pid_t, std::string>, std::string> models_ ABSL_GUARDED_BY(mutex_);
  // The key is an encoded ConfigKey.
  std::map<std::string, Kernel> kernels_ ABSL_GUARDED_BY(mutex_);
  std::vector<v1::ConfigKey> unreported_hits_ ABSL_GUARDED_BY(mutex_);
  // This lock is held while claims are renewed, so that none is renewed after its release.
  Mutex claims_mutex_;
  std::map<Claim, v1::ClaimConfigRequest> claims_ ABSL_GUARDED_BY(claims_mutex_);
  std::jthread renewer_ ABSL_GUARDED_BY(claims_mutex_);
};

// Returns a text like "triton: 3 configs taken, which saved 41.0 s of tuning".
std::string SharedText(const v1::SharedTunings& shared);

}  // namespace autotune::run

#endif  // CLIENT_RUN_CONFIG_RELAY_H_
