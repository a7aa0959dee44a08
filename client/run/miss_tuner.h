// `run --tune`: has a problem tuned while the program that needs it waits.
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

  // Returns whether the problem is tuned now. It returns early if the budget runs out, the daemon
  // fails, or Stop is called. A problem is sent once, however many callers wait for it.
  bool Tune(const v1::Target& target, const Problem& problem);
  // Lets all callers go, and holds no more.
  void Stop();

  // Such as "held for 12s to tune 3 problems". Empty if it has held nothing.
  std::string Summary() const;

 private:
  // It outlives the tuner, since a call to the daemon cannot be cancelled.
  struct Shared {
    std::mutex mutex;
    std::condition_variable changed;
    // By target and problem. Empty while the daemon is at it.
    std::map<std::string, std::optional<absl::Status>> outcomes;
  };

  // Both need the lock.
  absl::Duration Left() const;
  bool Begin(const std::string& key, const v1::Target& target, const Problem& problem);

  const std::shared_ptr<Connection> connection_;
  DaemonLink& daemon_;
  const RunOptions& options_;
  Notes& notes_;
  const std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  // The rest is under that lock too.
  BudgetShares shares_;
  bool stopped_ = false;
  // The time during which any caller was held.
  int held_callers_ = 0;
  absl::Time held_since_;
  absl::Duration held_for_;
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_MISS_TUNER_H_
