// What a run came to, from what its processes counted.

#ifndef CLIENT_RUN_OUTCOME_H_
#define CLIENT_RUN_OUTCOME_H_

#include <cstdint>
#include <string>
#include <vector>

#include "autotune/v1/model.pb.h"
#include "client/preload/tally.h"
#include "client/run/desk.h"

namespace autotune::run {

struct Outcome {
  int64_t seen = 0;
  int64_t answered = 0;
  // Over the calls whose times the daemon knows: without us, and as they ran.
  double default_time_us = 0;
  double time_us = 0;
  // Without a name. The calls with the most FLOPs in all come first.
  v1::Model model;
  // For each scope, the problems that it has no result for, in that order too.
  std::vector<std::vector<v1::Problem>> misses;
  // For each scope, the problems whose results decided how a call ran.
  std::vector<std::vector<v1::Problem>> used;
};

Outcome OutcomeOf(const preload::Tally& tally, const std::vector<Scope>& scopes);

// "212 calls seen, 200 answered; expected gain 1.25x in the tuned kernels (...)"
std::string SummaryOf(const Outcome& outcome);

}  // namespace autotune::run

#endif  // CLIENT_RUN_OUTCOME_H_
