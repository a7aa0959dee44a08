#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// The fresh samples of a winner or a default: enough for this standard error, within these bounds.
constexpr double kWantedError = 0.003;
constexpr size_t kFewestSamples = 20;
constexpr size_t kMostSamples = 120;
constexpr size_t kFewestInShortRace = 8;
constexpr size_t kMostInShortRace = 20;
// Of everything else, and of anything once the budget is spent.
constexpr size_t kBriefSamples = 5;
// A far slower runner whose run takes this long is reported from the samples that it has.
constexpr double kLongRunUs = 20e3;
// Two tunings should report gains within twice this of each other.
constexpr double kLargestSteadyChange = 0.15;

bool Contains(const std::vector<Runner*>& runners, const Runner* runner) {
  return std::ranges::find(runners, runner) != runners.end();
}

// Whether any constraints that admit `later` admit `earlier` too.
bool Shadows(const Runner& earlier, const Runner& later) {
  return later.level.Admits(earlier.level) &&
         WorkspaceBytes(earlier.candidate) <= WorkspaceBytes(later.candidate);
}

// Those of `runners` that are first in the library's order under some constraints.
template <typename Passes>
absl::StatusOr<std::vector<Runner*>> Defaults(std::vector<Runner*> runners, const Passes& passes) {
  std::erase_if(runners, [](const Runner* r) { return !r->candidate.has_heuristic_rank(); });
  std::ranges::sort(runners, {}, [](const Runner* r) { return r->candidate.heuristic_rank(); });
  std::vector<Runner*> defaults;
  for (Runner* runner : runners) {
    if (std::ranges::any_of(defaults, [&](const Runner* d) { return Shadows(*d, *runner); }))
      continue;
    ASSIGN_OR_RETURN(const bool passed, passes(*runner));
    if (passed) defaults.push_back(runner);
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

// Whether the first and the second half of their fresh samples disagree on the gain. Load that the
// device cannot see, such as another virtual machine's, shows in this way.
bool GainHasMoved(const Runner& winner, const Runner& library_default) {
  const size_t half = std::min(winner.fresh_us.size(), library_default.fresh_us.size()) / 2;
  if (half < kFewestSamples / 2) return false;
  const auto gain_from = [&](size_t first) {
    return Summarize(absl::MakeSpan(library_default.fresh_us).subspan(first, half)).time_us /
           Summarize(absl::MakeSpan(winner.fresh_us).subspan(first, half)).time_us;
  };
  return std::fabs(std::log(gain_from(0) / gain_from(half))) > kLargestSteadyChange;
}

}  // namespace

absl::StatusOr<std::vector<Runner*>> Shortlist(Field& field, std::vector<Runner*>& winners,
                                               double deadline_s) {
  const auto check = [&](Runner& runner) {
    return field.AffordsCheck(runner, deadline_s) ? field.Check(runner) : false;
  };
  // If time runs out, it is for the answers that fewest callers want.
  std::ranges::stable_sort(winners, {}, [](const Runner* runner) {
    return std::pair(!Level::Usual().Admits(runner->level), runner->estimate.time_us);
  });
  for (Runner* winner : std::exchange(winners, {})) {
    ASSIGN_OR_RETURN(const bool passed, check(*winner));
    if (winner->failed) return std::vector<Runner*>();
    Runner* stands = passed ? winner : field.Leader(winner->level);
    if (stands != nullptr && !Contains(winners, stands)) winners.push_back(stands);
  }
  if (Runner* usual = field.Leader(Level::Usual());
      usual != nullptr && std::ranges::none_of(winners, [](const Runner* winner) {
        return Level::Usual().Admits(winner->level);
      })) {
    winners.push_back(usual);
  }
  std::vector<Runner*> in_play = field.InPlay();
  std::map<int64_t, std::vector<Runner*>> engines;
  for (Runner* runner : in_play) {
    if (runner->estimate.time_us <= kFarSlower * field.BestTimeUs()) {
      engines[runner->candidate.algorithm().algo_id()].push_back(runner);
    }
  }
  // A denial of the only fast engine should leave an answer, if one is cheap to check.
  std::ranges::stable_sort(in_play, {},
                           [](const Runner* runner) { return runner->estimate.time_us; });
  for (Runner* runner : in_play) {
    const int64_t id = runner->candidate.algorithm().algo_id();
    if (engines.size() == 1 && !engines.contains(id) && runner->estimate.time_us < kLongRunUs) {
      engines[id].push_back(runner);
    }
  }
  ASSIGN_OR_RETURN(std::vector<Runner*> kept, Defaults(in_play, check));

  // A program that times the suggestions itself would run the fastest of them.
  for (Runner* runner : in_play) {
    if (field.short_race() || !runner->candidate.has_heuristic_rank()) continue;
    ASSIGN_OR_RETURN(const bool passed, check(*runner));
    if (passed && !Contains(kept, runner)) kept.push_back(runner);
    if (!runner->failed) break;
  }

  if (field.short_race()) engines.clear();
  const double noise = field.RelativeNoise();
  for (auto& [id, runners] : engines) {
    // An engine that is wrong a few times over is not worth the time of checking the rest.
    for (int attempt = 0; attempt < 3 && !runners.empty(); ++attempt) {
      Runner* best = Preferred(runners, noise);
      ASSIGN_OR_RETURN(const bool passed, check(*best));
      if (passed && !Contains(kept, best)) kept.push_back(best);
      if (!best->failed) break;
      std::erase(runners, best);
    }
  }
  std::erase_if(kept, [&](const Runner* runner) { return Contains(winners, runner); });
  kept.insert(kept.end(), winners.begin(), winners.end());

  // Each step takes the preferred of those left. A runner that won no race waits until the winners
  // of its level are placed, so that a few lucky samples cannot overturn a race.
  std::vector<Runner*> ordered;
  while (!kept.empty()) {
    std::vector<Runner*> ready = kept;
    std::erase_if(ready, [&](const Runner* runner) {
      return !Contains(winners, runner) && std::ranges::any_of(winners, [&](const Runner* winner) {
        return Contains(kept, winner) && runner->level.Admits(winner->level) &&
               winner->estimate.samples >= runner->estimate.samples &&
               (runner->samples_us.empty() ||
                winner->estimate.time_us < 1.05 * runner->estimate.time_us);
      });
    });
    ordered.push_back(Preferred(ready, noise));
    std::erase(kept, ordered.back());
  }
  return ordered;
}

absl::StatusOr<std::vector<Finalist>> Settle(Field& field, const std::vector<Runner*>& shortlist,
                                             const std::vector<Runner*>& winners, double deadline_s,
                                             double last_s) {
  ASSIGN_OR_RETURN(const std::vector<Runner*> defaults,
                   Defaults(shortlist, [](Runner&) { return absl::StatusOr<bool>(true); }));
  const auto first_usual = std::ranges::find_if(defaults, &Runner::IsUsual);
  const Runner* const usual_default = first_usual == defaults.end() ? nullptr : *first_usual;
  const double best_us = field.BestTimeUs();
  RETURN_IF_ERROR(field.KeepPace());
  for (Runner* runner : shortlist) runner->fresh_us.clear();
  std::vector<Runner*> running = shortlist;
  std::erase_if(running, [&](const Runner* runner) {
    return runner->estimate.time_us > std::max(kFarSlower * best_us, kLongRunUs);
  });
  while (!running.empty()) {
    field.Shuffle(running);
    std::vector<Field::Run> pass;
    pass.reserve(running.size());
    for (Runner* runner : running) pass.push_back({runner, Field::Purpose::kFresh, 1});
    RETURN_IF_ERROR(field.Take(pass, last_s).status());
    const bool in_time = field.profiler().ElapsedSeconds() < deadline_s;
    std::erase_if(running, [&](const Runner* runner) {
      // Every gain is stated against the usual default, however slow that is.
      const bool contender =
          in_time &&
          (runner == usual_default || (runner->estimate.time_us < 2 * best_us &&
                                       (Contains(winners, runner) || Contains(defaults, runner))));
      return runner->failed || !field.Affords(*runner, 1, last_s) ||
             !NeedsMore(runner->fresh_us, contender, field.short_race());
    });
  }
  RETURN_IF_ERROR(field.KeepPace());

  const auto winner = std::ranges::find_if(shortlist, &Runner::IsUsual);
  if (usual_default != nullptr && GainHasMoved(**winner, *usual_default)) field.NoteUnsteady();

  std::vector<Finalist> finalists;
  for (Runner* runner : shortlist) {
    if (runner->failed) continue;
    Estimate estimate = runner->fresh_us.empty() ? runner->estimate : Summarize(runner->fresh_us);
    estimate.time_us *= field.slowness();
    estimate.spread_us *= field.slowness();
    finalists.push_back({runner, estimate});
  }
  return finalists;
}

}  // namespace autotune
