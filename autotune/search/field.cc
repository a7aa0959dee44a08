#include "autotune/search/field.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {
namespace {

// The control runs after this many other calls.
constexpr size_t kCallsPerControl = 24;
// A run of the control takes at most this share of the budget.
constexpr double kLongestControlShare = 0.002;
constexpr size_t kMostStoredFailures = 1000;
constexpr int kMostStoredKnownBad = 100;
// Of each engine, so many stay in case the better ones fail the check.
constexpr int kKeptOfEachEngine = 8;

// The library's picks and the hints are looked at again after the screen.
bool IsFromSweep(const Runner& runner) {
  return !runner.candidate.has_heuristic_rank() && !runner.hinted;
}

void FreeCandidate(Runner& runner) { v1::Candidate().Swap(&runner.candidate); }

}  // namespace

Level Level::Of(const v1::Candidate& candidate) {
  const uint64_t bytes = WorkspaceBytes(candidate);
  return {bytes == 0 ? 0 : std::bit_ceil(std::clamp<uint64_t>(bytes, 1024, uint64_t{1} << 63)),
          candidate.nondeterministic(), IsLessPrecise(candidate), !candidate.has_xla_position()};
}

bool Level::Admits(const Level& other) const {
  return other.workspace_bytes <= workspace_bytes &&
         (nondeterministic || !other.nondeterministic) &&
         (reduced_precision || !other.reduced_precision) &&
         (outside_xla_list || !other.outside_xla_list);
}

void Field::Tally::Add(const Outcome& outcome) {
  runs += outcome.samples_us.size();
  if (outcome.noisy) disturbed += outcome.samples_us.size();
}

Field::Field(Profiler& profiler, double budget_s, bool short_race, ProgressCallback on_progress)
    : profiler_(profiler),
      budget_s_(budget_s),
      short_race_(short_race),
      on_progress_(std::move(on_progress)) {}

Runner& Field::Add(v1::Candidate candidate) {
  const Level level = Level::Of(candidate);
  Runner& runner = runners_.emplace_back(Runner{std::move(candidate), level});
  runner.position = runners_.size() - 1;
  if (runner.candidate.has_known_bad()) {
    v1::Failure failure;
    failure.set_kind(v1::Failure::KNOWN_BAD);
    failure.set_reason(runner.candidate.known_bad());
    progress_.set_tried(progress_.tried() + 1);
    Accept(runner, {.failure = failure});
    if (IsFromSweep(runner)) FreeCandidate(runner);
  }
  return runner;
}

bool Field::Accept(Runner& runner, const Outcome& outcome) {
  all_.Add(outcome);
  if (outcome.failure) {
    runner.failed = true;
    std::erase(checked_, &runner);
    if (control_ == &runner) control_ = nullptr;
    ++failed_;
    // A rule may cover thousands, which must not crowd out the failures that were seen.
    const bool known_bad = outcome.failure->kind() == v1::Failure::KNOWN_BAD;
    if (failures_.size() < kMostStoredFailures &&
        (!known_bad || ++known_bad_ <= kMostStoredKnownBad))
      *failures_.emplace_back(*outcome.failure).mutable_algorithm() = runner.candidate.algorithm();
  }
  if (profiler_.ElapsedSeconds() - reported_at_s_ >= 0.1) Report();
  return !runner.failed;
}

void Field::File(const Run& run, const Outcome& outcome) {
  Runner& runner = *run.runner;
  runner.includes_launch |= outcome.includes_launch;
  if (run.purpose == Purpose::kWarmUp) {
    if (runner.warm_up_us == 0) ran_.push_back(&runner);
    runner.warm_up_us = std::max(outcome.samples_us.at(0), 1e-3) / slowness();
    runner.warm_up_disturbed = outcome.noisy;
    runner.estimate = {runner.warm_up_us, 0, 1};
    return;
  }
  const bool fresh = run.purpose == Purpose::kFresh;
  for (const double sample_us : outcome.samples_us) {
    (fresh ? runner.fresh_us : runner.samples_us).push_back(sample_us / slowness());
  }
  if (fresh) {
    fresh_.Add(outcome);
  } else {
    runner.estimate = Summarize(runner.samples_us);
  }
}

absl::Status Field::TakeBatch(absl::Span<const Run> batch) {
  std::vector<Trial> trials;
  for (const Run& run : batch) {
    // A warm-up that is taken again is a usual run.
    const bool first = run.purpose == Purpose::kWarmUp && run.runner->warm_up_us == 0;
    trials.push_back({&run.runner->candidate, first ? 0 : run.runs});
    if (first) progress_.set_tried(progress_.tried() + 1);
  }
  ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, profiler_.Time(trials, pattern_));
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!batch[i].runner->failed && Accept(*batch[i].runner, outcomes.at(i)))
      File(batch[i], outcomes[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> Field::Take(absl::Span<const Run> runs, double deadline_s) {
  bool all = true;
  while (!runs.empty()) {
    std::vector<Run> batch;
    const double left_s = deadline_s - profiler_.ElapsedSeconds();
    for (double batch_s = 0;
         !runs.empty() && batch.size() < kLargestBatch && batch_s < kBatchSeconds;
         runs.remove_prefix(1)) {
      const Run& run = runs.front();
      if (run.runner->failed) continue;
      const double run_s = run.runs * slowness() * run.runner->estimate.time_us / 1e6;
      if (batch_s + run_s > left_s) {
        all = false;
        continue;
      }
      batch_s += run_s;
      batch.push_back(run);
    }
    if (batch.empty()) continue;
    RETURN_IF_ERROR(TakeBatch(batch));
    unconfirmed_.insert(unconfirmed_.end(), batch.begin(), batch.end());
    if (unconfirmed_.size() >= kCallsPerControl) RETURN_IF_ERROR(KeepPace());
  }
  return all;
}

absl::StatusOr<std::vector<double>> Field::Sustain(Runner& runner, int samples) {
  ASSIGN_OR_RETURN(Outcome outcome, profiler_.TimeOne(runner.candidate, samples, wire::SUSTAINED));
  // A clock that falls is the point of this run, and no disturbance.
  outcome.noisy = false;
  return Accept(runner, outcome) ? std::move(outcome.samples_us) : std::vector<double>();
}

absl::StatusOr<bool> Field::Check(Runner& runner) {
  if (runner.checked || runner.failed) return !runner.failed;
  const double start_s = profiler_.ElapsedSeconds();
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.Check(runner.candidate));
  if (!Accept(runner, outcome)) return false;
  check_overhead_s_ = std::max(
      profiler_.ElapsedSeconds() - start_s - slowness() * runner.estimate.time_us / 1e6, 0.0);
  runner.checked = true;
  checked_.push_back(&runner);
  if (control_ == nullptr) RETURN_IF_ERROR(ChooseControl());
  return !runner.failed;
}

absl::StatusOr<bool> Field::RunControl(int runs, std::vector<double>& samples_us) {
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.TimeOne(control_->candidate, runs));
  samples_us.insert(samples_us.end(), outcome.samples_us.begin(), outcome.samples_us.end());
  return Accept(*control_, outcome);
}

// A control is like the contenders, and costs little, if it is not far slower than the leader.
absl::Status Field::ChooseControl() {
  Runner* const leader = Leader(Level::Any());
  if (leader == nullptr ||
      slowness() * leader->estimate.time_us > kLongestControlShare * budget_s_ * 1e6 ||
      (control_ != nullptr && control_->estimate.time_us < 2 * leader->estimate.time_us)) {
    return absl::OkStatus();
  }
  control_ = leader;
  std::vector<double> samples_us;
  ASSIGN_OR_RETURN(const bool ran, RunControl(Pace::kRunsToBeSure, samples_us));
  if (ran) pace_.Start(samples_us);
  return absl::OkStatus();
}

absl::Status Field::KeepPace() {
  const std::vector<Run> runs = std::exchange(unconfirmed_, {});
  if (runs.empty() || profiler_.ElapsedSeconds() >= budget_s_) return absl::OkStatus();
  if (control_ == nullptr) return ChooseControl();
  const double noise = RecentNoise();
  std::vector<double> samples_us;
  ASSIGN_OR_RETURN(bool ran, RunControl(1, samples_us));
  if (ran && pace_.Surprising(samples_us, noise)) {
    ASSIGN_OR_RETURN(ran, RunControl(Pace::kRunsToBeSure - 1, samples_us));
  }
  if (!ran) return absl::OkStatus();
  const bool step = pace_.Surprising(samples_us, noise);
  pace_.Follow(samples_us, step);
  if (step) RETURN_IF_ERROR(TakeAgain(runs));
  return ChooseControl();
}

// Once only, or a device whose pace never settles would get nothing done.
absl::Status Field::TakeAgain(const std::vector<Run>& runs) {
  const double best_us = BestTimeUs();
  std::vector<Run> again;
  for (const Run& run : runs) {
    Runner& runner = *run.runner;
    if (!runner.InPlay() || runner.estimate.time_us > kFarSlower * best_us) continue;
    again.push_back(run);
    if (run.purpose == Purpose::kWarmUp) continue;
    std::vector<double>& samples_us =
        run.purpose == Purpose::kFresh ? runner.fresh_us : runner.samples_us;
    samples_us.resize(samples_us.size() - run.runs);
  }
  double needed_s = 0;
  std::erase_if(again, [&](const Run& run) {
    if (!Affords(*run.runner, run.runs, budget_s_ - needed_s)) return true;
    needed_s += run.runs * slowness() * run.runner->estimate.time_us / 1e6;
    return false;
  });
  for (absl::Span<const Run> rest = again; !rest.empty();) {
    const absl::Span<const Run> batch = rest.subspan(0, kLargestBatch);
    RETURN_IF_ERROR(TakeBatch(batch));
    rest.remove_prefix(batch.size());
  }
  return absl::OkStatus();
}

void Field::RetireLosers() {
  std::erase_if(ran_, [](const Runner* runner) { return runner->failed; });
  std::ranges::stable_sort(ran_, {}, [](const Runner* runner) { return runner->estimate.time_us; });
  // Of the runners that are faster than the present one.
  std::map<Level, size_t> by_level;
  std::map<int64_t, int> by_engine;
  std::erase_if(ran_, [&](Runner* runner) {
    size_t ahead = 0;
    for (const auto& [level, count] : by_level) ahead += runner->level.Admits(level) ? count : 0;
    ++by_level[runner->level];
    const bool best_of_engine =
        ++by_engine[runner->candidate.algorithm().algo_id()] <= kKeptOfEachEngine;
    // The race ranks a little differently, so it is left a margin.
    runner->retired =
        ahead >= 2 * kRaceEntrants && !best_of_engine && !runner->checked && IsFromSweep(*runner);
    if (runner->retired) FreeCandidate(*runner);
    return runner->retired;
  });
}

void Field::EndScreen() {
  earlier_noise_ = RelativeNoise();
  unconfirmed_.clear();
  RetireLosers();
  std::ranges::sort(ran_, {}, &Runner::position);
  for (Runner* runner : ran_) {
    runner->samples_us.clear();
    runner->screened_us = runner->estimate.time_us;
    runner->estimate = {runner->screened_us, 0, 1};
  }
  pattern_ = wire::BACK_TO_BACK;
}

void Field::RescaleUnraced() {
  std::vector<double> ratios;
  for (const Runner* runner : ran_) {
    if (!runner->samples_us.empty())
      ratios.push_back(runner->estimate.time_us / runner->screened_us);
  }
  const double ratio = ratios.empty() ? 1 : Quantile(std::move(ratios), 0.5);
  for (Runner* runner : ran_) {
    if (runner->samples_us.empty()) runner->estimate.time_us = ratio * runner->screened_us;
  }
}

bool Field::Affords(const Runner& runner, int runs, double deadline_s) const {
  return profiler_.ElapsedSeconds() + runs * slowness() * runner.estimate.time_us / 1e6 <=
         deadline_s;
}

bool Field::AffordsCheck(const Runner& runner, double deadline_s) const {
  return runner.checked || Leader(Level::Usual()) == nullptr ||
         Affords(runner, 1, deadline_s - check_overhead_s_);
}

Runner* Field::Leader(const Level& level) const {
  Runner* leader = nullptr;
  for (Runner* runner : checked_) {
    if (level.Admits(runner->level) &&
        (leader == nullptr || runner->estimate.time_us < leader->estimate.time_us)) {
      leader = runner;
    }
  }
  return leader;
}

double Field::BestTimeUs() const {
  const Runner* leader = Leader(Level::Any());
  return leader == nullptr ? INFINITY : leader->estimate.time_us;
}

double Field::RelativeNoise() const {
  std::vector<double> deviations;
  for (const Runner* ran : ran_) {
    const Runner& runner = *ran;
    // Neighbouring samples differ by noise alone. A few from each runner are enough.
    for (size_t i = 1; i < std::min<size_t>(runner.samples_us.size(), 16); ++i) {
      deviations.push_back(std::fabs(std::log(runner.samples_us[i] / runner.samples_us[i - 1])));
    }
  }
  if (deviations.size() < 4) return earlier_noise_;
  // Four in five differences of two normal samples lie within 1.812 sigma.
  return std::max(Quantile(std::move(deviations), 0.8) / 1.812, 0.005);
}

double Field::RecentNoise() {
  if (all_.runs >= noise_due_at_run_) {
    recent_noise_ = RelativeNoise();
    noise_due_at_run_ = all_.runs * 3 / 2;
  }
  return recent_noise_;
}

std::vector<Runner*> Field::InPlay() const {
  std::vector<Runner*> in_play;
  std::ranges::copy_if(ran_, std::back_inserter(in_play), &Runner::InPlay);
  return in_play;
}

std::vector<Level> Field::Levels() const {
  std::set<Level> present;
  for (const Runner* runner : InPlay()) present.insert(runner->level);
  // A caller may allow at once what no one runner demands at once.
  std::set<Level> levels;
  for (const Level& level : present) {
    for (int allowed = 0; allowed < 8; ++allowed) {
      levels.insert({level.workspace_bytes, level.nondeterministic || (allowed & 1) != 0,
                     level.reduced_precision || (allowed & 2) != 0,
                     level.outside_xla_list || (allowed & 4) != 0});
    }
  }
  return {levels.begin(), levels.end()};
}

void Field::Shuffle(std::vector<Runner*>& runners) { std::ranges::shuffle(runners, random_); }

void Field::SetPhase(v1::Progress::Phase phase) {
  progress_.set_phase(phase);
  Report();
}

void Field::Report() {
  reported_at_s_ = profiler_.ElapsedSeconds();
  progress_.set_found(static_cast<int>(runners_.size()));
  if (!checked_.empty()) progress_.set_best_us(slowness() * BestTimeUs());
  if (on_progress_) on_progress_(progress_);
}

}  // namespace autotune
