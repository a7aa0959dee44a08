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
  // At most this many candidates go on at each level.
  size_t survivors;
  // The round brings each survivor to this many samples in all.
  size_t samples;
  // A survivor may trail the leader by this share, beyond noise. Early samples are few and were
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
// A short race also gets the first rounds only.
constexpr size_t kShortRaceSamples = 11;

// Above the device's noise, a candidate's own spread counts; few samples cannot show it below.
double Uncertainty(const CandidateState& state, double relative_noise) {
  const Estimate& estimate = state.estimate;
  return std::max(estimate.spread_us, relative_noise * estimate.time_us) /
         std::sqrt(estimate.samples);
}

// Ranks by a cautious time, so that a few lucky samples do not outrank many.
void Rank(std::vector<CandidateState*>& states, double relative_noise) {
  std::ranges::stable_sort(states, {}, [&](const CandidateState* state) {
    return state->estimate.time_us * (1 + relative_noise / std::sqrt(state->estimate.samples));
  });
}

std::vector<CandidateState*> Admitted(const std::vector<CandidateState*>& states,
                                      const ConstraintLevel& level) {
  std::vector<CandidateState*> admitted;
  for (CandidateState* state : states) {
    if (!state->failed && level.Admits(state->level)) admitted.push_back(state);
  }
  return admitted;
}

// Cuts a level's candidates to those that could still win it.
void Eliminate(std::vector<CandidateState*>& states, const Round& round, double relative_noise) {
  std::erase_if(states, [](const CandidateState* state) { return state->failed; });
  if (states.empty()) return;
  Rank(states, relative_noise);
  states.resize(std::min(states.size(), round.survivors));
  const CandidateState& leader = *states.front();
  const double leader_error = Uncertainty(leader, relative_noise);
  std::erase_if(states, [&](const CandidateState* state) {
    const double gap = state->estimate.time_us - leader.estimate.time_us;
    return gap > kFarSlower * leader.estimate.time_us ||
           gap > round.slack * leader.estimate.time_us +
                     4 * std::hypot(leader_error, Uncertainty(*state, relative_noise));
  });
}

// Brings each candidate to `samples`, a few runs at a time.
absl::Status RunRound(CandidateSet& candidates, std::vector<CandidateState*> states, size_t samples,
                      double deadline_s) {
  const size_t runs_per_pass = std::clamp<size_t>(samples / 24, 1, 8);
  for (;;) {
    std::erase_if(states, [&](const CandidateState* state) {
      return state->failed || state->samples_us.size() >= samples;
    });
    if (states.empty()) return candidates.TrackDrift();
    candidates.Shuffle(states);
    std::vector<CandidateSet::Run> pass;
    pass.reserve(states.size());
    for (CandidateState* state : states) {
      const size_t runs = std::min(runs_per_pass, samples - state->samples_us.size());
      pass.push_back({state, CandidateSet::Purpose::kSample, static_cast<int>(runs)});
    }
    ASSIGN_OR_RETURN(const bool in_time, candidates.Measure(pass, deadline_s));
    if (!in_time) return candidates.TrackDrift();
  }
}

void AddOnce(std::vector<CandidateState*>& states, CandidateState* state) {
  if (std::ranges::find(states, state) == states.end()) states.push_back(state);
}

}  // namespace

CandidateState* Preferred(const std::vector<CandidateState*>& states, double relative_noise) {
  std::vector<CandidateState*> tied = states;
  Rank(tied, relative_noise);
  const CandidateState& fastest = *tied.front();
  const double margin =
      std::min(Uncertainty(fastest, relative_noise), 0.01 * fastest.estimate.time_us);
  // A candidate that dropped out early was seen to lose, however near its few samples put it.
  std::erase_if(tied, [&](const CandidateState* state) {
    return state->estimate.time_us > fastest.estimate.time_us + margin ||
           state->estimate.samples < fastest.estimate.samples;
  });
  return std::ranges::min(tied, {}, [](const CandidateState* state) {
    const v1::Candidate& candidate = state->candidate;
    const bool first_choice = candidate.has_heuristic_rank() && candidate.heuristic_rank() == 0;
    return std::tuple(!first_choice, WorkspaceBytes(candidate), candidate.algorithm().algo_id(),
                      KnobsOf(candidate.algorithm()));
  });
}

absl::StatusOr<std::vector<CandidateState*>> Race(CandidateSet& candidates, double deadline_s) {
  const std::vector<CandidateState*> everyone = candidates.Active();
  std::vector<std::vector<CandidateState*>> races;
  for (const ConstraintLevel& level : candidates.Levels())
    races.push_back(Admitted(everyone, level));
  std::ranges::sort(races);
  races.erase(std::ranges::unique(races).begin(), races.end());

  for (const Round& round : kRounds) {
    if (candidates.short_race() && round.samples > kShortRaceSamples) break;
    const double noise = candidates.RelativeNoise();
    std::vector<CandidateState*> running;
    for (std::vector<CandidateState*>& race : races) {
      Eliminate(race, round, noise);
      if (race.size() < 2) continue;
      const double behind = race.front()->estimate.time_us / candidates.BestTimeUs();
      if (behind > kFarSlower) continue;
      if (behind > kLastResort && round.samples > kLastResortSamples) continue;
      for (CandidateState* state : race) AddOnce(running, state);
    }
    RETURN_IF_ERROR(RunRound(candidates, std::move(running), round.samples, deadline_s));
    candidates.RescaleUnraced();
  }

  const double noise = candidates.RelativeNoise();
  std::vector<CandidateState*> winners;
  for (std::vector<CandidateState*>& race : races) {
    std::erase_if(race, [](const CandidateState* state) { return state->failed; });
    // With all its finalists failed, the level needs a new race among the rest.
    if (race.empty()) return Race(candidates, deadline_s);
    AddOnce(winners, Preferred(race, noise));
  }
  return winners;
}

}  // namespace autotune
