#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

struct Round {
  // The most that go on, at each level.
  size_t survivors;
  // How many samples each then has in all.
  size_t samples;
  // Beyond noise, how far behind the leader they may be. Early on, the samples are few and were
  // taken far apart, and the control does not speak for kernels that feel the clock differently.
  double slack = 0;
};

// Each round costs 500 to 800 runs at most, however many candidates there are.
constexpr auto kRounds = std::to_array<Round>({{kRaceEntrants, 2, 0.4},
                                               {192, 5, 0.1},
                                               {96, 11},
                                               {48, 24},
                                               {24, 50},
                                               {12, 104},
                                               {6, 200},
                                               {3, 340}});

// A level whose leader is this much slower than the best of all is a last resort. It gets the
// first rounds only.
constexpr double kLastResort = 2;
constexpr size_t kLastResortSamples = 11;
// So does a short race.
constexpr size_t kShortRaceSamples = 11;

// Above the device's noise, a runner's own spread counts; few samples cannot show it below.
double Uncertainty(const Runner& runner, double relative_noise) {
  const Estimate& estimate = runner.estimate;
  return std::max(estimate.spread_us, relative_noise * estimate.time_us) /
         std::sqrt(estimate.samples);
}

// Ranks by a cautious time, so that a few lucky samples do not outrank many.
void Rank(std::vector<Runner*>& runners, double relative_noise) {
  std::ranges::stable_sort(runners, {}, [&](const Runner* runner) {
    return runner->estimate.time_us * (1 + relative_noise / std::sqrt(runner->estimate.samples));
  });
}

std::vector<Runner*> Admitted(const std::vector<Runner*>& runners, const Level& level) {
  std::vector<Runner*> admitted;
  for (Runner* runner : runners) {
    if (!runner->failed && level.Admits(runner->level)) admitted.push_back(runner);
  }
  return admitted;
}

// Cuts a level's runners to those that could still win it.
void Eliminate(std::vector<Runner*>& runners, const Round& round, double relative_noise) {
  std::erase_if(runners, [](const Runner* runner) { return runner->failed; });
  if (runners.empty()) return;
  Rank(runners, relative_noise);
  runners.resize(std::min(runners.size(), round.survivors));
  const Runner& leader = *runners.front();
  const double leader_error = Uncertainty(leader, relative_noise);
  std::erase_if(runners, [&](const Runner* runner) {
    const double gap = runner->estimate.time_us - leader.estimate.time_us;
    return gap > kFarSlower * leader.estimate.time_us ||
           gap > round.slack * leader.estimate.time_us +
                     4 * std::hypot(leader_error, Uncertainty(*runner, relative_noise));
  });
}

// Brings each runner to `samples`, a few runs at a time.
absl::Status RunRound(Field& field, std::vector<Runner*> runners, size_t samples,
                      double deadline_s) {
  const size_t runs_per_pass = std::clamp<size_t>(samples / 24, 1, 8);
  for (;;) {
    std::erase_if(runners, [&](const Runner* runner) {
      return runner->failed || runner->samples_us.size() >= samples;
    });
    if (runners.empty()) return field.KeepPace();
    field.Shuffle(runners);
    std::vector<Field::Run> pass;
    pass.reserve(runners.size());
    for (Runner* runner : runners) {
      const size_t runs = std::min(runs_per_pass, samples - runner->samples_us.size());
      pass.push_back({runner, Field::Purpose::kSample, static_cast<int>(runs)});
    }
    ASSIGN_OR_RETURN(const bool in_time, field.Take(pass, deadline_s));
    if (!in_time) return field.KeepPace();
  }
}

void AddOnce(std::vector<Runner*>& runners, Runner* runner) {
  if (std::ranges::find(runners, runner) == runners.end()) runners.push_back(runner);
}

}  // namespace

Runner* Preferred(const std::vector<Runner*>& runners, double relative_noise) {
  std::vector<Runner*> tied = runners;
  Rank(tied, relative_noise);
  const Runner& fastest = *tied.front();
  const double margin =
      std::min(Uncertainty(fastest, relative_noise), 0.01 * fastest.estimate.time_us);
  // One that dropped out early was seen to lose, however near its few samples put it.
  std::erase_if(tied, [&](const Runner* runner) {
    return runner->estimate.time_us > fastest.estimate.time_us + margin ||
           runner->estimate.samples < fastest.estimate.samples;
  });
  return std::ranges::min(tied, {}, [](const Runner* runner) {
    const v1::Candidate& candidate = runner->candidate;
    const bool first_choice = candidate.has_heuristic_rank() && candidate.heuristic_rank() == 0;
    return std::tuple(!first_choice, WorkspaceBytes(candidate), candidate.algorithm().algo_id(),
                      KnobsOf(candidate.algorithm()));
  });
}

absl::StatusOr<std::vector<Runner*>> Race(Field& field, double deadline_s) {
  const std::vector<Runner*> everyone = field.InPlay();
  std::vector<std::vector<Runner*>> races;
  for (const Level& level : field.Levels()) races.push_back(Admitted(everyone, level));
  std::ranges::sort(races);
  races.erase(std::ranges::unique(races).begin(), races.end());

  for (const Round& round : kRounds) {
    if (field.short_race() && round.samples > kShortRaceSamples) break;
    const double noise = field.RelativeNoise();
    std::vector<Runner*> running;
    for (std::vector<Runner*>& race : races) {
      Eliminate(race, round, noise);
      if (race.size() < 2) continue;
      const double behind = race.front()->estimate.time_us / field.BestTimeUs();
      if (behind > kFarSlower) continue;
      if (behind > kLastResort && round.samples > kLastResortSamples) continue;
      for (Runner* runner : race) AddOnce(running, runner);
    }
    RETURN_IF_ERROR(RunRound(field, std::move(running), round.samples, deadline_s));
    field.RescaleUnraced();
  }

  const double noise = field.RelativeNoise();
  std::vector<Runner*> winners;
  for (std::vector<Runner*>& race : races) {
    std::erase_if(race, [](const Runner* runner) { return runner->failed; });
    // With all its finalists failed, the level needs a new race among the rest.
    if (race.empty()) return Race(field, deadline_s);
    AddOnce(winners, Preferred(race, noise));
  }
  return winners;
}

}  // namespace autotune
