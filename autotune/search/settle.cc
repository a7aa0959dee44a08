#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// A winner or a default gets enough fresh samples for this standard error, within these bounds.
constexpr double kWantedError = 0.003;
constexpr size_t kFewestSamples = 20;
constexpr size_t kMostSamples = 120;
constexpr size_t kFewestInShortRace = 8;
constexpr size_t kMostInShortRace = 20;
// Any other candidate gets this many, as does every candidate once the budget is spent.
constexpr size_t kBriefSamples = 5;
// A far slower candidate whose run takes this long is reported from the samples that it has.
constexpr double kLongRunUs = 20e3;
// A first run pays for loading and compiling. If the budget left a winner no other, it gets this
// much more time.
constexpr double kLeastSettlingS = 0.25;
// Two tunings should report gains within twice this of each other.
constexpr double kLargestSteadyChange = 0.15;

bool Contains(const std::vector<CandidateState*>& states, const CandidateState* state) {
  return std::ranges::find(states, state) != states.end();
}

// Returns whether all constraints that admit `later` admit `earlier` too.
bool Shadows(const CandidateState& earlier, const CandidateState& later) {
  return later.level.Admits(earlier.level) &&
         WorkspaceBytes(earlier.candidate) <= WorkspaceBytes(later.candidate);
}

// Returns the candidates that are first in the library's order under some constraints.
template <typename Passes>
absl::StatusOr<std::vector<CandidateState*>> Defaults(std::vector<CandidateState*> states,
                                                      const Passes& passes) {
  std::erase_if(states, [](const CandidateState* r) { return !r->candidate.has_heuristic_rank(); });
  std::ranges::sort(states, {},
                    [](const CandidateState* r) { return r->candidate.heuristic_rank(); });
  std::vector<CandidateState*> defaults;
  for (CandidateState* state : states) {
    if (std::ranges::any_of(defaults, [&](const CandidateState* d) { return Shadows(*d, *state); }))
      continue;
    ASSIGN_OR_RETURN(const bool passed, passes(*state));
    if (passed) defaults.push_back(state);
  }
  return defaults;
}

bool NeedsMore(const std::vector<double>& samples_us, bool contender, bool short_race) {
  if (!contender) return samples_us.size() < kBriefSamples;
  if (samples_us.size() < (short_race ? kFewestInShortRace : kFewestSamples)) return true;
  if (samples_us.size() >= (short_race ? kMostInShortRace : kMostSamples)) return false;
  const Estimate estimate = Summarize(samples_us);
  return estimate.StandardError() > kWantedError * estimate.time_us;
}

// Returns whether the two halves of the fresh samples disagree on the gain. Load that the device
// cannot see, such as another virtual machine's, shows in this way.
bool GainHasMoved(const CandidateState& winner, const CandidateState& library_default) {
  const size_t half = std::min(winner.fresh_us.size(), library_default.fresh_us.size()) / 2;
  if (half < kFewestSamples / 2) return false;
  const auto gain_from = [&](size_t first) {
    return Summarize(absl::MakeSpan(library_default.fresh_us).subspan(first, half)).time_us /
           Summarize(absl::MakeSpan(winner.fresh_us).subspan(first, half)).time_us;
  };
  return std::fabs(std::log(gain_from(0) / gain_from(half))) > kLargestSteadyChange;
}

}  // namespace

absl::StatusOr<std::vector<CandidateState*>> Shortlist(CandidateSet& candidates,
                                                       std::vector<CandidateState*>& winners,
                                                       double deadline_s) {
  const auto check = [&](CandidateState& state) {
    return candidates.AffordsCheck(state, deadline_s) ? candidates.Check(state) : false;
  };
  // The answers that fewest callers want are checked last, in case time runs out.
  std::ranges::stable_sort(winners, {}, [](const CandidateState* state) {
    return std::pair(!ConstraintLevel::Usual().Admits(state->level), state->estimate.time_us);
  });
  for (CandidateState* winner : std::exchange(winners, {})) {
    ASSIGN_OR_RETURN(const bool passed, check(*winner));
    if (winner->failed) return std::vector<CandidateState*>();
    CandidateState* stands = passed ? winner : candidates.Leader(winner->level);
    if (stands != nullptr && !Contains(winners, stands)) winners.push_back(stands);
  }
  if (CandidateState* usual = candidates.Leader(ConstraintLevel::Usual());
      usual != nullptr && std::ranges::none_of(winners, [](const CandidateState* winner) {
        return ConstraintLevel::Usual().Admits(winner->level);
      })) {
    winners.push_back(usual);
  }
  std::vector<CandidateState*> in_play = candidates.Active();
  std::map<int64_t, std::vector<CandidateState*>> engines;
  for (CandidateState* state : in_play) {
    if (state->estimate.time_us <= kFarSlower * candidates.BestTimeUs()) {
      engines[state->candidate.algorithm().algo_id()].push_back(state);
    }
  }
  // A denial of the only fast engine should leave an answer, if one is cheap to check.
  std::ranges::stable_sort(in_play, {},
                           [](const CandidateState* state) { return state->estimate.time_us; });
  for (CandidateState* state : in_play) {
    const int64_t id = state->candidate.algorithm().algo_id();
    if (engines.size() == 1 && !engines.contains(id) && state->estimate.time_us < kLongRunUs) {
      engines[id].push_back(state);
    }
  }
  ASSIGN_OR_RETURN(std::vector<CandidateState*> kept, Defaults(in_play, check));

  // A program that times the suggestions itself would run the fastest of them.
  for (CandidateState* state : in_play) {
    if (candidates.short_race() || !state->candidate.has_heuristic_rank()) continue;
    ASSIGN_OR_RETURN(const bool passed, check(*state));
    if (passed && !Contains(kept, state)) kept.push_back(state);
    if (!state->failed) break;
  }

  if (candidates.short_race()) engines.clear();
  const double noise = candidates.RelativeNoise();
  for (auto& [id, states] : engines) {
    // An engine that is wrong a few times over is not worth the time of checking the rest.
    for (int attempt = 0; attempt < 3 && !states.empty(); ++attempt) {
      CandidateState* best = Preferred(states, noise);
      ASSIGN_OR_RETURN(const bool passed, check(*best));
      if (passed && !Contains(kept, best)) kept.push_back(best);
      if (!best->failed) break;
      std::erase(states, best);
    }
  }
  std::erase_if(kept, [&](const CandidateState* state) { return Contains(winners, state); });
  kept.insert(kept.end(), winners.begin(), winners.end());

  // Each step takes the preferred of those left. A candidate that won no race waits until the
  // winners of its level are placed, so that a few lucky samples cannot overturn a race.
  std::vector<CandidateState*> ordered;
  while (!kept.empty()) {
    std::vector<CandidateState*> ready = kept;
    std::erase_if(ready, [&](const CandidateState* state) {
      return !Contains(winners, state) &&
             std::ranges::any_of(winners, [&](const CandidateState* winner) {
               return Contains(kept, winner) && state->level.Admits(winner->level) &&
                      winner->estimate.samples >= state->estimate.samples &&
                      (state->samples_us.empty() ||
                       winner->estimate.time_us < 1.05 * state->estimate.time_us);
             });
    });
    ordered.push_back(Preferred(ready, noise));
    std::erase(kept, ordered.back());
  }
  return ordered;
}

absl::StatusOr<std::vector<Finalist>> Settle(CandidateSet& candidates,
                                             const std::vector<CandidateState*>& shortlist,
                                             const std::vector<CandidateState*>& winners,
                                             double deadline_s, double last_s) {
  ASSIGN_OR_RETURN(const std::vector<CandidateState*> defaults,
                   Defaults(shortlist, [](CandidateState&) { return absl::StatusOr<bool>(true); }));
  const auto first_usual = std::ranges::find_if(defaults, &CandidateState::IsUsual);
  const CandidateState* const usual_default =
      first_usual == defaults.end() ? nullptr : *first_usual;
  const double best_us = candidates.BestTimeUs();
  if (std::ranges::any_of(winners,
                          [](const CandidateState* state) { return state->samples_us.empty(); }))
    last_s = std::max(last_s, candidates.profiler().ElapsedSeconds() + kLeastSettlingS);
  RETURN_IF_ERROR(candidates.TrackDrift());
  for (CandidateState* state : shortlist) state->fresh_us.clear();
  std::vector<CandidateState*> running = shortlist;
  std::erase_if(running, [&](const CandidateState* state) {
    return state->estimate.time_us > std::max(kFarSlower * best_us, kLongRunUs);
  });
  while (!running.empty()) {
    candidates.Shuffle(running);
    std::vector<CandidateSet::Run> pass;
    pass.reserve(running.size());
    for (CandidateState* state : running) pass.push_back({state, CandidateSet::Purpose::kFresh, 1});
    RETURN_IF_ERROR(candidates.Measure(pass, last_s).status());
    const bool in_time = candidates.profiler().ElapsedSeconds() < deadline_s;
    std::erase_if(running, [&](const CandidateState* state) {
      // Every gain is stated against the usual default, however slow that is.
      const bool contender = in_time && (state == usual_default ||
                                         (state->estimate.time_us < 2 * best_us &&
                                          (Contains(winners, state) || Contains(defaults, state))));
      return state->failed || !candidates.Affords(*state, 1, last_s) ||
             !NeedsMore(state->fresh_us, contender, candidates.short_race());
    });
  }
  RETURN_IF_ERROR(candidates.TrackDrift());

  const auto winner = std::ranges::find_if(shortlist, &CandidateState::IsUsual);
  if (usual_default != nullptr && GainHasMoved(**winner, *usual_default)) candidates.NoteUnsteady();

  std::vector<Finalist> finalists;
  for (CandidateState* state : shortlist) {
    if (state->failed) continue;
    Estimate estimate = state->fresh_us.empty() ? state->estimate : Summarize(state->fresh_us);
    estimate.time_us *= candidates.slowness();
    estimate.spread_us *= candidates.slowness();
    finalists.push_back({state, estimate});
  }
  return finalists;
}

}  // namespace autotune
