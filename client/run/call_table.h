// The distinct calls that the processes of a run have made, and what each was offered. Equal calls
// get equal replies, so the ranks of one run agree even without a build id.
#ifndef AUTOTUNE_CLIENT_RUN_CALL_TABLE_H_
#define AUTOTUNE_CLIENT_RUN_CALL_TABLE_H_

#include <sys/types.h>

#include <future>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "autotune/problem/problem.h"
#include "autotune/v1/run.pb.h"
#include "client/preload/call_counters.h"
#include "client/run/daemon_link.h"
#include "client/run/miss_tuner.h"
#include "client/run/run_options.h"

namespace autotune::run {

struct SeenCall {
  // One problem that the call may be.
  struct Reading {
    Problem problem;
    v1::OfferList list;
    // It was tuned during this run, perhaps with less than the full budget.
    bool tuned_now = false;
  };

  v1::Target target;
  // Why it gets no offers, in words that follow "left alone since". Empty if it may.
  std::string left_alone;
  // None for a call that no problem describes. A convolution in f32 has two, the first with TF32.
  std::vector<Reading> readings;
  // For each offer of the reply: its reading, and its place in that list.
  std::vector<std::pair<int, int>> offers;
};

// By their rows in the counters.
using SeenCalls = std::vector<std::shared_ptr<const SeenCall>>;

// What the launches so far show of the program's setting for TF32 in convolutions. Empty if they
// show nothing yet.
std::optional<bool> AllowsTf32(const preload::CallCounters& counters, const SeenCalls& calls);

// Thread-safe.
class CallTable {
 public:
  CallTable(const preload::CallCounters& counters, DaemonLink& daemon, MissTuner& tuner,
            const RunOptions& options, Notes& notes)
      : counters_(counters), daemon_(daemon), tuner_(tuner), options_(options), notes_(notes) {}

  // Under `--tune`, it may take as long as a tuning.
  wire::LibraryReply Answer(const wire::LibraryCall& request, pid_t from);

  SeenCalls calls() const;
  // The UUIDs of the GPUs on which a process that is still alive has made a call.
  std::set<std::string> GpusInUse();

 private:
  wire::LibraryReply AnswerFirst(const wire::LibraryCall& request, pid_t from);
  std::string WhyLeftAlone(const wire::LibraryCall& request, const SeenCall& call);
  absl::Status LookUp(const wire::LibraryCall& request, const v1::Target& target,
                      SeenCall::Reading& reading);
  bool IsWorthHolding(const Problem& problem) const;

  const preload::CallCounters& counters_;
  DaemonLink& daemon_;
  MissTuner& tuner_;
  const RunOptions& options_;
  Notes& notes_;
  mutable Mutex mutex_;
  SeenCalls calls_ ABSL_GUARDED_BY(mutex_);
  // By the bytes of the request, without what differs between ranks.
  std::map<std::string, std::shared_future<wire::LibraryReply>> replies_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<pid_t, std::string>> gpu_users_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_CALL_TABLE_H_
