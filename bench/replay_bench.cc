// Runs every rule with no device: on the simulated worlds, or on recordings of real tunings.
//
//   replay_bench SEEDS [RECORDING...]
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/statistics.h"
#include "autotune/search/recording.h"
#include "bench/simulation.h"
#include "bench/trial.h"

namespace autotune::bench {
namespace {

absl::Status Simulate(int seeds) {
  for (const World& world : Worlds()) {
    for (int seed = 0; seed < seeds; ++seed) {
      for (const Rule& rule : Rules()) {
        Simulation device(world, seed);
        ASSIGN_OR_RETURN(const Pick pick, rule.choose(device));
        Trial{"simulation: " + world.name,
              absl::StrCat("seed ", seed),
              rule.name,
              device.TrueTimeUs(pick.candidate),
              device.BestTimeUs(),
              device.ElapsedSeconds(),
              pick.coverage}
            .Print();
      }
    }
  }
  return absl::OkStatus();
}

// A candidate's true time is that of all its recorded samples.
absl::Status Replay(const std::string& path, int seeds) {
  v1::Recording recording;
  if (std::ifstream file(path, std::ios::binary); !recording.ParseFromIstream(&file)) {
    return Invalid(path, " is no recording");
  }
  std::map<std::string, double> times_us;
  double best_us = INFINITY;
  for (const v1::Recording::Entry& entry : recording.entries()) {
    if (!entry.has_warm_up_us() || entry.has_run_failure()) continue;
    const double time_us =
        entry.samples_us().empty() ? entry.warm_up_us() : Summarize(entry.samples_us()).time_us;
    times_us[AlgorithmKey(entry.candidate().algorithm())] = time_us;
    if (Admits({}, entry.candidate()) && !entry.has_check_failure())
      best_us = std::min(best_us, time_us);
  }
  for (int seed = 0; seed < seeds; ++seed) {
    for (const Rule& rule : Rules()) {
      Replayer device(recording, seed);
      ASSIGN_OR_RETURN(const Pick pick, rule.choose(device));
      const auto time_us = times_us.find(AlgorithmKey(pick.candidate.algorithm()));
      if (time_us == times_us.end()) continue;
      Trial{"recordings", absl::StrCat(recording.problem().key(), " seed ", seed),
            rule.name,    time_us->second,
            best_us,      device.ElapsedSeconds(),
            pick.coverage}
          .Print();
    }
  }
  return absl::OkStatus();
}

absl::Status Run(const std::vector<std::string>& words) {
  int seeds = 0;
  if (words.empty() || !absl::SimpleAtoi(words[0], &seeds))
    return Invalid("usage: replay_bench SEEDS [RECORDING...]");
  if (words.size() == 1) return Simulate(seeds);
  for (size_t i = 1; i < words.size(); ++i) RETURN_IF_ERROR(Replay(words[i], seeds));
  return absl::OkStatus();
}

}  // namespace
}  // namespace autotune::bench

int main(int argc, char** argv) {
  const absl::Status status = autotune::bench::Run({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
