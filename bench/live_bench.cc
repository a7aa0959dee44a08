// Runs every rule on a real device, through the daemon's own workers, with a cold cache.
//
//   live_bench [--budget SECONDS] [--twice] cpu|cuda TUNABLEOP_SECONDS FILE...
//
// With --twice, "autotuned again" shows whether a second tuning picks an equal.
#include <algorithm>
#include <iostream>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "autotune/problem/statistics.h"
#include "autotune/search/search.h"
#include "autotune/supervisor/remote_device.h"
#include "bench/trial.h"
#include "client/formats/reader.h"

namespace autotune::bench {
namespace {

struct Finalist {
  v1::Candidate candidate;
  std::vector<double> samples_us;
};
using Finalists = std::map<std::string, Finalist>;

// Fresh samples, interleaved: 300 of each, or 30 and as many more as fit in 3 s. One that gives a
// wrong result gets none. They are of single launches, as those of bench/torch_peer.py are.
absl::Status TimeAgain(Profiler& profiler, Finalists& finalists) {
  std::vector<Finalist*> order;
  for (auto& [key, finalist] : finalists) {
    ASSIGN_OR_RETURN(const Outcome warm_up, profiler.TimeOne(finalist.candidate, 0));
    ASSIGN_OR_RETURN(const Outcome check, profiler.Check(finalist.candidate));
    if (!warm_up.failure && !check.failure) order.push_back(&finalist);
  }
  std::mt19937 random(finalists.size());
  const double start_s = profiler.ElapsedSeconds();
  for (int pass = 0; pass < 300 && (pass < 30 || profiler.ElapsedSeconds() < start_s + 3); ++pass) {
    std::ranges::shuffle(order, random);
    for (Finalist* finalist : order) {
      ASSIGN_OR_RETURN(const Outcome outcome, profiler.TimeOne(finalist->candidate, 1));
      std::ranges::copy(outcome.samples_us, std::back_inserter(finalist->samples_us));
    }
  }
  return absl::OkStatus();
}

absl::Status Compare(RemoteDevice& device, const std::vector<Rule>& rules, double budget_s,
                     const Problem& problem) {
  std::vector<std::pair<Trial, std::string>> trials;
  Finalists finalists;
  for (const Rule& rule : rules) {
    // New workers, so that no rule finds the kernels that another has loaded. Starting them and
    // allocating are not counted.
    device.StopIdleWorkers(absl::ZeroDuration());
    RETURN_IF_ERROR(
        device.Profile({problem, v1::EFFORT_QUICK, kDefaultBudgetS}, [](Profiler& profiler) {
          ASSIGN_OR_RETURN(const Pick pick, Rules().front().choose(profiler));
          return profiler.TimeOne(pick.candidate, 0).status();
        }));
    RETURN_IF_ERROR(device.Profile({problem, rule.effort, budget_s}, [&](Profiler& profiler) {
      ASSIGN_OR_RETURN(Pick pick, rule.choose(profiler));
      trials.emplace_back(Trial{ModelOf(device.description()), problem.name(), rule.name, 0, 0,
                                profiler.ElapsedSeconds(), pick.coverage},
                          AlgorithmKey(pick.candidate.algorithm()));
      pick.runners_up.push_back(pick.candidate);
      for (const v1::Candidate& candidate : pick.runners_up)
        finalists[AlgorithmKey(candidate.algorithm())] = {candidate};
      return absl::OkStatus();
    }));
  }
  RETURN_IF_ERROR(
      device.Profile({problem, v1::EFFORT_QUICK, kDefaultBudgetS},
                     [&](Profiler& profiler) { return TimeAgain(profiler, finalists); }));
  std::erase_if(finalists, [](const auto& entry) { return entry.second.samples_us.empty(); });
  double best_us = INFINITY;
  for (const auto& [key, finalist] : finalists)
    best_us = std::min(best_us, Summarize(finalist.samples_us).time_us);
  for (auto& [trial, key] : trials) {
    if (!finalists.contains(key)) {
      std::cerr << trial.problem << ": the pick of " << trial.rule << " fails the check\n";
      continue;
    }
    trial.time_us = Summarize(finalists.at(key).samples_us).time_us;
    trial.best_us = best_us;
    trial.Print();
  }
  return absl::OkStatus();
}

absl::Status Run(absl::Span<const std::string> words) {
  double budget_s = kDefaultBudgetS;
  if (words.size() > 1 && words[0] == "--budget" && absl::SimpleAtod(words[1], &budget_s)) {
    words.remove_prefix(2);
  }
  const bool twice = !words.empty() && words[0] == "--twice";
  if (twice) words.remove_prefix(1);
  double tunable_op_s = 0;
  if (words.size() < 3 || !absl::SimpleAtod(words[1], &tunable_op_s) ||
      (words[0] != "cpu" && words[0] != "cuda"))
    return Invalid(
        "usage: live_bench [--budget SECONDS] [--twice] cpu|cuda TUNABLEOP_SECONDS FILE...");
  const Command command = words[0] == "cpu"
                              ? Command{SiblingProgram("autotuned-cpu-worker")}
                              : Command{SiblingProgram("autotuned-cuda-worker"), "gpu", "0"};
  ASSIGN_OR_RETURN(const std::unique_ptr<RemoteDevice> device,
                   RemoteDevice::Open({words[0], command}));
  std::vector<Rule> rules = Rules(tunable_op_s, budget_s);
  if (twice) rules.emplace_back(Rule(rules.back())).name = "autotuned again";
  rules.insert(rules.begin() + 2, BestSuggestion());
  return ReadProblemFiles({words.begin() + 2, words.end()}, {}, [&](const Input& input) {
    return input.problem.ok() ? Compare(*device, rules, budget_s, *input.problem)
                              : input.problem.status();
  });
}

}  // namespace
}  // namespace autotune::bench

int main(int argc, char** argv) {
  const absl::Status status = autotune::bench::Run(std::vector<std::string>(argv + 1, argv + argc));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
