// Tells the daemon what a program does, while it runs: which GPUs it is using, which answers it
// runs on, and which problems it has missed. A program may run for weeks, or be killed.
#ifndef AUTOTUNE_CLIENT_RUN_REPORTER_H_
#define AUTOTUNE_CLIENT_RUN_REPORTER_H_

#include <map>
#include <set>
#include <stop_token>
#include <string>
#include <thread>

#include "autotune/records/records.h"
#include "client/run/call_table.h"
#include "client/run/outcome.h"

namespace autotune::run {

class Reporter {
 public:
  Reporter(const preload::CallCounters& counters, CallTable& calls, DaemonLink& daemon,
           const RunOptions& options, Notes& notes)
      : counters_(counters), calls_(calls), daemon_(daemon), options_(options), notes_(notes) {}

  // Reports every few seconds, on a thread of its own.
  void Start();
  // Ends that, frees the GPUs, and reports the rest.
  Outcome Finish();

  // The misses that the daemon has queued. Call it after Finish.
  int64_t queued() const { return queued_; }

 private:
  struct Reported {
    int64_t count = 0;
    absl::Time at = absl::InfinitePast();
  };

  void Loop(const std::stop_token& stop);
  // Returns whether the daemon holds them.
  bool Reserve(const std::set<std::string>& gpus);
  void ReportProblems(const Outcome& outcome);
  absl::Status Send(const std::vector<const Asked*>& batch);
  void ReportModel(const Outcome& outcome);

  const preload::CallCounters& counters_;
  CallTable& calls_;
  DaemonLink& daemon_;
  const RunOptions& options_;
  Notes& notes_;
  const std::string holder_ = NewResultId();
  std::set<std::string> reserved_;
  // By target and problem.
  std::map<std::string, Reported> reported_;
  int64_t queued_ = 0;
  std::jthread thread_;
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_REPORTER_H_
