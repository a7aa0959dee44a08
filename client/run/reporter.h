// Tells the daemon which GPUs a program uses, which answers it runs on, and which problems it
// misses. It reports as the program runs, since that may take weeks or be killed. Call a Reporter
// from one thread, and keep its arguments alive. A failed report does not fail the run.
#ifndef AUTOTUNE_CLIENT_RUN_REPORTER_H_
#define AUTOTUNE_CLIENT_RUN_REPORTER_H_

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "autotune/records/records.h"
#include "client/run/call_table.h"
#include "client/run/config_relay.h"
#include "client/run/outcome.h"

namespace autotune::run {

class Reporter {
 public:
  Reporter(const preload::CallCounters& counters, CallTable& calls, ConfigRelay& configs,
           DaemonLink& daemon, ProgramWorkers& workers, const RunOptions& options, Notes& notes)
      : counters_(counters),
        calls_(calls),
        configs_(configs),
        daemon_(daemon),
        workers_(workers),
        options_(options),
        notes_(notes) {}

  // Reports every few seconds, on a thread of its own.
  void Start();
  // Stops the thread, releases the reserved GPUs, and sends the last report.
  Outcome Finish();

  // Returns how many misses the daemon has queued. Call it after Finish.
  int64_t queued() const { return queued_; }

 private:
  struct Reported {
    int64_t count = 0;
    absl::Time at = absl::InfinitePast();
  };

  void Loop(const std::stop_token& stop);
  // Reserves just these GPUs for the program, and returns whether it is safe to report misses.
  bool Reserve(const std::set<std::string>& gpus);
  void ReportProblems(const Outcome& outcome, bool ended);
  absl::Status Send(const std::vector<const Asked*>& batch);
  void ReportModel(const Outcome& outcome);

  const preload::CallCounters& counters_;
  CallTable& calls_;
  ConfigRelay& configs_;
  DaemonLink& daemon_;
  ProgramWorkers& workers_;
  const RunOptions& options_;
  Notes& notes_;
  const std::string holder_ = NewResultId();
  std::set<std::string> reserved_;
  // The key is the target and the problem.
  std::map<std::string, Reported> reported_;
  int64_t queued_ = 0;
  std::jthread thread_;
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_REPORTER_H_
