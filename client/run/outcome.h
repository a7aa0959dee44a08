// Sums up a run from the launches that its processes have counted.
#ifndef AUTOTUNE_CLIENT_RUN_OUTCOME_H_
#define AUTOTUNE_CLIENT_RUN_OUTCOME_H_

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "autotune/v1/model.pb.h"
#include "client/preload/call_counters.h"
#include "client/run/call_table.h"

namespace autotune::run {

// Holds a problem that the daemon was asked about, and that the program has run.
struct Asked {
  enum State : uint8_t { kMissed, kTuned, kBrieflyTuned };

  v1::Target target;
  // The problem carries its launch count. For a hit, it is the problem whose result was used.
  v1::Problem problem;
  State state;
};

struct Outcome {
  // Each launch is in one of these four.
  int64_t answered = 0;
  int64_t default_best = 0;
  int64_t not_tuned = 0;
  // The key is the reason.
  std::map<std::string, int64_t> left_alone;

  // These sum the launches whose times the daemon knows: with the defaults, and as they ran.
  double default_time_us = 0;
  double time_us = 0;
  // OutcomeOf leaves the model unnamed. In both, the calls with the most total FLOPs come first.
  v1::Model model;
  std::vector<Asked> asked;

  int64_t Seen() const;
};

Outcome OutcomeOf(const preload::CallCounters& counters, const SeenCalls& calls);

// Returns a text like "212 calls seen, 200 answered, 12 not tuned yet; expected gain 1.25x ...".
std::string SummaryOf(const Outcome& outcome);

}  // namespace autotune::run

#endif  // AUTOTUNE_CLIENT_RUN_OUTCOME_H_
