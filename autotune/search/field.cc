#include "autotune/search/field.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <set>
#include <utility>

#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {

Level Level::Of(const v1::Candidate& candidate) {
  const uint64_t bytes = WorkspaceBytes(candidate);
  return {bytes == 0 ? 0 : std::bit_ceil(std::clamp<uint64_t>(bytes, 1024, uint64_t{1} << 63)),
          candidate.nondeterministic(), candidate.reduced_precision(),
          !candidate.has_xla_position()};
}

bool Level::Admits(const Level& other) const {
  return other.workspace_bytes <= workspace_bytes &&
         (nondeterministic || !other.nondeterministic) &&
         (reduced_precision || !other.reduced_precision) &&
         (outside_xla_list || !other.outside_xla_list);
}

Field::Field(Profiler& profiler, ProgressCallback on_progress)
    : profiler_(profiler), on_progress_(std::move(on_progress)) {}

Runner& Field::Add(v1::Candidate candidate) {
  const Level level = Level::Of(candidate);
  Runner& runner = runners_.emplace_back(Runner{std::move(candidate), level});
  if (runner.candidate.has_known_bad()) {
    v1::Failure failure;
    failure.set_kind(v1::Failure::KNOWN_BAD);
    failure.set_reason(runner.candidate.known_bad());
    progress_.set_tried(progress_.tried() + 1);
    Accept(runner, {.failure = failure});
  }
  return runner;
}

bool Field::Accept(Runner& runner, const Outcome& outcome) {
  runs_ += outcome.samples_us.size();
  if (outcome.noisy) noisy_runs_ += outcome.samples_us.size();
  if (outcome.failure) {
    runner.failed = true;
    std::erase(checked_, &runner);
    *failures_.emplace_back(*outcome.failure).mutable_algorithm() = runner.candidate.algorithm();
  }
  if (profiler_.ElapsedSeconds() - reported_at_s_ >= 0.1) Report();
  return !runner.failed;
}

absl::StatusOr<bool> Field::WarmUp(Runner& runner) {
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.WarmUp(runner.candidate));
  progress_.set_tried(progress_.tried() + 1);
  if (!Accept(runner, outcome)) return false;
  runner.warm_up_us = std::max(outcome.samples_us.at(0), 1e-3);
  runner.estimate = {runner.warm_up_us, 0, 1};
  return true;
}

absl::StatusOr<bool> Field::SampleAside(Runner& runner, int runs, std::vector<double>& samples_us) {
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.Measure(runner.candidate, runs));
  samples_us.insert(samples_us.end(), outcome.samples_us.begin(), outcome.samples_us.end());
  return Accept(runner, outcome);
}

absl::StatusOr<bool> Field::Sample(Runner& runner, int runs) {
  ASSIGN_OR_RETURN(const bool ran, SampleAside(runner, runs, runner.samples_us));
  if (ran) runner.estimate = Summarize(runner.samples_us);
  return ran;
}

absl::StatusOr<bool> Field::Check(Runner& runner) {
  if (runner.checked || runner.failed) return !runner.failed;
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.Check(runner.candidate));
  if (!Accept(runner, outcome)) return false;
  runner.checked = true;
  checked_.push_back(&runner);
  return true;
}

const Runner* Field::Leader(const Level& level) const {
  const Runner* leader = nullptr;
  for (const Runner* runner : checked_) {
    if (level.Admits(runner->level) &&
        (leader == nullptr || runner->estimate.time_us < leader->estimate.time_us)) {
      leader = runner;
    }
  }
  return leader;
}

double Field::BestTimeUs() const {
  const Runner* leader = Leader({UINT64_MAX, true, true, true});
  return leader == nullptr ? INFINITY : leader->estimate.time_us;
}

double Field::RelativeNoise() const {
  std::vector<double> deviations;
  for (const Runner& runner : runners_) {
    // Neighbouring samples differ by noise alone. A few from each runner are enough.
    for (size_t i = 1; i < std::min<size_t>(runner.samples_us.size(), 16); ++i) {
      deviations.push_back(std::fabs(std::log(runner.samples_us[i] / runner.samples_us[i - 1])));
    }
  }
  if (deviations.size() < 4) return 0.05;
  // Four in five differences of two normal samples lie within 1.812 sigma.
  return std::max(Quantile(std::move(deviations), 0.8) / 1.812, 0.005);
}

std::vector<Level> Field::Levels() const {
  std::set<Level> present;
  for (const Runner& runner : runners_) {
    if (runner.InPlay()) present.insert(runner.level);
  }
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
  if (!checked_.empty()) progress_.set_best_us(BestTimeUs());
  if (on_progress_) on_progress_(progress_);
}

}  // namespace autotune
