#include "bench/rules.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "autotune/answer/choose.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune::bench {
namespace {

bool Servable(const v1::Candidate& candidate) {
  return Admits({}, candidate) && !candidate.has_known_bad();
}

absl::StatusOr<std::vector<v1::Candidate>> ListServable(Profiler& profiler, bool ranked_only) {
  std::vector<v1::Candidate> all;
  for (Listing listing; !listing.done;) {
    ASSIGN_OR_RETURN(listing, profiler.List(1));
    std::ranges::copy_if(
        listing.candidates, std::back_inserter(all), [&](const v1::Candidate& candidate) {
          return Servable(candidate) && (!ranked_only || candidate.has_heuristic_rank());
        });
  }
  if (all.empty()) return absl::NotFoundError("there is no candidate");
  return all;
}

// One warm-up, then the mean of `runs(warm-up's time)` runs.
absl::StatusOr<Pick> FastestMean(Profiler& profiler, bool ranked_only, double limit_s,
                                 int (*runs)(double)) {
  ASSIGN_OR_RETURN(const std::vector<v1::Candidate> candidates,
                   ListServable(profiler, ranked_only));
  std::multimap<double, const v1::Candidate*> by_time;
  for (const v1::Candidate& candidate : candidates) {
    if (profiler.ElapsedSeconds() > limit_s && !by_time.empty()) break;
    ASSIGN_OR_RETURN(Outcome outcome, profiler.TimeOne(candidate, 0));
    if (outcome.failure) continue;
    ASSIGN_OR_RETURN(outcome, profiler.TimeOne(candidate, runs(outcome.samples_us.at(0))));
    if (outcome.failure) continue;
    const std::vector<double>& samples = outcome.samples_us;
    by_time.emplace(
        std::reduce(samples.begin(), samples.end()) / static_cast<double>(samples.size()),
        &candidate);
  }
  if (by_time.empty()) return absl::NotFoundError("no candidate ran");
  Pick pick{*by_time.begin()->second};
  for (const auto& [time_us, candidate] : by_time) {
    if (pick.runners_up.size() < 10 && time_us < 1.5 * by_time.begin()->first)
      pick.runners_up.push_back(*candidate);
  }
  pick.coverage.set_found(static_cast<int>(candidates.size()));
  pick.coverage.set_measured(static_cast<int>(by_time.size()));
  return pick;
}

absl::StatusOr<Pick> LibraryDefault(Profiler& profiler) {
  ASSIGN_OR_RETURN(const std::vector<v1::Candidate> candidates, ListServable(profiler, true));
  return Pick{candidates.front()};
}

absl::StatusOr<Pick> OneRun(Profiler& profiler) {
  return FastestMean(profiler, true, INFINITY, [](double /*time_us*/) { return 1; });
}

absl::StatusOr<Pick> ManyRuns(bool ranked_only, double limit_s, Profiler& profiler) {
  return FastestMean(profiler, ranked_only, limit_s, [](double time_us) {
    return static_cast<int>(std::clamp(30e3 / time_us, 1.0, 100.0));
  });
}

absl::StatusOr<Pick> ThisSearch(double budget_s, Profiler& profiler) {
  v1::SearchOptions options;
  options.set_budget_s(budget_s);
  ASSIGN_OR_RETURN(const v1::TuningResult result, Search(profiler, options));
  const Choice choice = Choose(result, Servable);
  if (choice.winner == nullptr) return absl::NotFoundError("no candidate passed");
  return Pick{choice.winner->candidate(), {}, result.coverage()};
}

}  // namespace

std::vector<Rule> Rules(double tunable_op_s, double budget_s) {
  std::vector<Rule> rules = {{"default", v1::EFFORT_QUICK, LibraryDefault},
                             {"one run", v1::EFFORT_QUICK, OneRun}};
  if (tunable_op_s > 0)
    rules.push_back({"TunableOp", v1::EFFORT_FULL, std::bind_front(ManyRuns, false, tunable_op_s)});
  rules.push_back({"autotuned", v1::EFFORT_FULL, std::bind_front(ThisSearch, budget_s)});
  return rules;
}

Rule BestSuggestion() {
  return {"best suggestion", v1::EFFORT_QUICK, std::bind_front(ManyRuns, true, INFINITY)};
}

}  // namespace autotune::bench
