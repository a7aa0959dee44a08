// CallTable answers the library calls of a run's processes, and remembers what each was offered.
// Equal calls get equal replies, so the ranks of one run agree even without a build id. It is
// thread-safe, and its arguments must outlive it. If the daemon fails, a reply has no offers.
//
//   CallTable table(counters, daemon, tuner, workers, options, notes);
//   wire::LibraryReply reply = table.Answer(request, pid);
//   // The program launches the call, and counts that in counters.rows[reply.row()].
//   Outcome outcome = OutcomeOf(counters, table.calls());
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
#include "client/run/program_workers.h"
#include "client/run/run_options.h"

namespace autotune::run {

struct SeenCall {
  // A reading is one problem that the call may stand for, with the daemon's offers for it.
  struct Reading {
    Problem problem;
    v1::OfferList list;
    // This is true if the problem was tuned during this run, perhaps with less than a full budget.
    bool tuned_now = false;
  };

  v1::Target target;
  // Says why the call gets no offers, in words that follow "left alone since", or is empty.
  std::string left_alone;
  // A call that no problem describes has no reading. An f32 convolution has two, with TF32 first.
  std::vector<Reading> readings;
  // Each offer of the reply has the index of its reading here, and its place in that one's list.
  std::vector<std::pair<int, int>> offers;
};

// A call's index is its row in the counters.
using SeenCalls = std::vector<std::shared_ptr<const SeenCall>>;

// Returns whether the program allows TF32 in convolutions, or nothing until its launches show it.
std::optional<bool> AllowsTf32(const preload::CallCounters& counters, const SeenCalls& calls);

class CallTable {
 public:
  CallTable(const preload::CallCounters& counters, DaemonLink& daemon, MissTuner& tuner,
            ProgramWorkers& workers, const RunOptions& options, Notes& notes)
      : counters_(counters),
        daemon_(daemon),
        tuner_(tuner),
        workers_(workers),
        options_(options),
        notes_(notes) {}

  // Returns the call's offers and its row. Under `--tune`, it may block for as long as a tuning.
  wire::LibraryReply Answer(const wire::LibraryCall& request, pid_t from);

  SeenCalls calls() const;
  // Returns the UUIDs of the GPUs on which a process that is still alive has made a call.
  std::set<std::string> GpusInUse();

 private:
  wire::LibraryReply AnswerFirst(const wire::LibraryCall& request, pid_t from);
  std::string WhyLeftAlone(const wire::LibraryCall& request, const SeenCall& call);
  absl::Status LookUp(const wire::LibraryCall& request, const v1::Target& target,
                      const std::optional<wire::OpenDevicesRequest>& workers,
                      SeenCall::Reading& reading);
  bool IsWorthHolding(const Problem& problem) const;

  const preload::CallCounters& counters_;
  DaemonLink& daemon_;
  MissTuner& tuner_;
  ProgramWorkers& workers_;
  const RunOptions& options_;
  Notes& notes_;
  mutable Mutex mutex_;
  SeenCalls calls_ ABSL_GUARDED_BY(mutex_);
  // The key is the serialized request, without the fields that differ between ranks.
  std::map<std::string, std::shared_future<wire::LibraryReply>> replies_ ABSL_GUARDED_BY(mutex_);
  std::set<std::pair<pid_t, std::string>> gpu_users_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_CALL_TABLE_H_
