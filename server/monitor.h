// Monitor counts what the daemon does, for its statistics and metrics. Thread-safe.
#ifndef SERVER_MONITOR_H_
#define SERVER_MONITOR_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "autotune/base/mutex.h"
#include "autotune/v1/admin.pb.h"

namespace autotune {

class Monitor {
 public:
  static constexpr int kLatencyBuckets = 26;

  Monitor();

  void CountAnswers(int64_t hits, int64_t misses);
  void CountLookup(absl::Duration latency);
  void CountRefusal();
  void CountFaultyCandidates(int64_t count);
  void CountTuning(v1::DaemonStats::Event event, absl::Duration took);
  // Adds to the counts of calls for another tuner's results.
  void CountForTuner(const std::string& tuner, const v1::DaemonStats::Tuner& counts);
  // Counts a miss that no worker can tune. The first for each device and library is logged.
  void CountMissingLibrary(const std::string& device, const v1::Library& library);

  // Returns statistics in which only the fields that Monitor counts are set.
  v1::DaemonStats Counts() const;

 private:
  mutable Mutex mutex_;
  v1::DaemonStats counts_ ABSL_GUARDED_BY(mutex_);
};

// Fills in the hit rate and the latencies from the response's daemons.
void Summarize(v1::StatsResponse& response);

}  // namespace autotune

#endif  // SERVER_MONITOR_H_
