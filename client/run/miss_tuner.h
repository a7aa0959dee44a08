// Implements `run --tune`: it has a problem tuned while the program that needs it waits.
#ifndef AUTOTUNE_CLIENT_RUN_MISS_TUNER_H_
#define AUTOTUNE_CLIENT_RUN_MISS_TUNER_H_

#include <condition_variable>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "autotune/problem/problem.h"
#include "client/run/budget.h"
#include "client/run/daemon_link.h"
#include "client/run/program_workers.h"
#include "client/run/run_options.h"

namespace autotune::run {

// The program's GPU is not synchronised, since that can deadlock with another rank. Its queue
// drains while the program is held, and the daemon waits for that. Thread-safe.
class MissTuner {
 public:
  // `daemon` must be a link over `connection`.
  MissTuner(std::shared_ptr<Connection> connection, DaemonLink& daemon, const RunOptions& options,
            Notes& notes)
      : connection_(std::move(connection)), daemon_(daemon), options_(options), notes_(notes) {}

  // Returns whether the problem has been tuned. It returns early if the budget runs out, the daemon
  // fails, or Stop is called. A problem is sent once, however many callers wait for it.
  // `workers` is sent first, if it is set. If they do not start, nothing more is tuned.
  bool Tune(const v1::Target& target, const Problem& problem,
            const std::optional<wire::OpenDevicesRequest>& workers);
  // Releases all waiting callers, and makes later calls of Tune return false at once.
  void Stop();

  // Returns a text like "held for 12s to tune 3 problems", or "" if no caller was held.
  std::string Summary() const;

 private:
  // This state may outlive the tuner, since a call to the daemon cannot be cancelled.
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    // The key is the target and the problem. The value is empty while the tuning runs.
    std::map<std::string, std::optional<absl::Status>> outcomes;
    bool has_no_worker = false;
  };

  // The caller of these two must hold shared_->mutex.
  absl::Duration Left() const;
  bool Begin(const std::string& key, const v1::Target& target, const Problem& problem,
             const std::optional<wire::OpenDevicesRequest>& workers);

  const std::shared_ptr<Connection> connection_;
  DaemonLink& daemon_;
  const RunOptions& options_;
  Notes& notes_;
  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  // shared_->mutex also guards the members below.
  BudgetShares shares_;
  bool stopped_ = false;
  // These measure the time during which at least one caller was held.
  int held_callers_ = 0;
  absl::Time held_since_;
  absl::Duration held_for_;
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_MISS_TUNER_H_
