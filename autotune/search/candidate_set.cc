#include "autotune/search/candidate_set.h"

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
// This many candidates of each engine stay, in case the better ones fail the check.
constexpr int kKeptOfEachEngine = 8;

// The library's picks and the hints are looked at again after the screen.
bool IsFromSweep(const CandidateState& state) {
  return !state.candidate.has_heuristic_rank() && !state.hinted;
}

void FreeCandidate(CandidateState& state) { v1::Candidate().Swap(&state.candidate); }

}  // namespace

ConstraintLevel ConstraintLevel::Of(const v1::Candidate& candidate) {
  const uint64_t bytes = WorkspaceBytes(candidate);
  return {bytes == 0 ? 0 : std::bit_ceil(std::clamp<uint64_t>(bytes, 1024, uint64_t{1} << 63)),
          candidate.nondeterministic(), IsLessPrecise(candidate), !ListPositionOf(candidate)};
}

bool ConstraintLevel::Admits(const ConstraintLevel& other) const {
  return other.workspace_bytes <= workspace_bytes &&
         (nondeterministic || !other.nondeterministic) &&
         (reduced_precision || !other.reduced_precision) &&
         (outside_heuristic_list || !other.outside_heuristic_list);
}

void CandidateSet::SampleCounts::Add(const Outcome& outcome) {
  runs += outcome.samples_us.size();
  if (outcome.noisy) disturbed += outcome.samples_us.size();
}

CandidateSet::CandidateSet(Profiler& profiler, double budget_s, bool short_race,
                           ProgressCallback on_progress)
    : profiler_(profiler),
      budget_s_(budget_s),
      short_race_(short_race),
      on_progress_(std::move(on_progress)) {}

CandidateState& CandidateSet::Add(v1::Candidate candidate) {
  const ConstraintLevel level = ConstraintLevel::Of(candidate);
  CandidateState& state = states_.emplace_back(CandidateState{std::move(candidate), level});
  state.position = states_.size() - 1;
  if (state.candidate.has_known_bad()) {
    v1::Failure failure;
    failure.set_kind(v1::Failure::KNOWN_BAD);
    failure.set_reason(state.candidate.known_bad());
    progress_.set_tried(progress_.tried() + 1);
    Accept(state, {.failure = failure});
    if (IsFromSweep(state)) FreeCandidate(state);
  }
  return state;
}

bool CandidateSet::Accept(CandidateState& state, const Outcome& outcome) {
  all_.Add(outcome);
  if (outcome.failure) {
    state.failed = true;
    std::erase(checked_, &state);
    if (control_ == &state) control_ = nullptr;
    ++failed_;
    // A rule may cover thousands, which must not crowd out the failures that were seen.
    const bool known_bad = outcome.failure->kind() == v1::Failure::KNOWN_BAD;
    if (failures_.size() < kMostStoredFailures &&
        (!known_bad || ++known_bad_ <= kMostStoredKnownBad))
      *failures_.emplace_back(*outcome.failure).mutable_algorithm() = state.candidate.algorithm();
  }
  if (profiler_.ElapsedSeconds() - reported_at_s_ >= 0.1) Report();
  return !state.failed;
}

void CandidateSet::File(const Run& run, const Outcome& outcome) {
  CandidateState& state = *run.state;
  state.includes_launch |= outcome.includes_launch;
  if (run.purpose == Purpose::kWarmUp) {
    if (state.warm_up_us == 0) ran_.push_back(&state);
    state.warm_up_us = std::max(outcome.samples_us.at(0), 1e-3) / slowness();
    state.warm_up_disturbed = outcome.noisy;
    state.estimate = {state.warm_up_us, 0, 1};
    return;
  }
  const bool fresh = run.purpose == Purpose::kFresh;
  for (const double sample_us : outcome.samples_us) {
    (fresh ? state.fresh_us : state.samples_us).push_back(sample_us / slowness());
  }
  if (fresh) {
    fresh_.Add(outcome);
  } else {
    state.estimate = Summarize(state.samples_us);
  }
}

absl::Status CandidateSet::MeasureBatch(absl::Span<const Run> batch) {
  std::vector<Trial> trials;
  for (const Run& run : batch) {
    // A warm-up that is taken again is a usual run.
    const bool first = run.purpose == Purpose::kWarmUp && run.state->warm_up_us == 0;
    trials.push_back({&run.state->candidate, first ? 0 : run.runs});
    if (first) progress_.set_tried(progress_.tried() + 1);
  }
  ASSIGN_OR_RETURN(const std::vector<Outcome> outcomes, profiler_.Time(trials, pattern_));
  for (size_t i = 0; i < batch.size(); ++i) {
    if (!batch[i].state->failed && Accept(*batch[i].state, outcomes.at(i)))
      File(batch[i], outcomes[i]);
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> CandidateSet::Measure(absl::Span<const Run> runs, double deadline_s) {
  bool all = true;
  while (!runs.empty()) {
    std::vector<Run> batch;
    const double left_s = deadline_s - profiler_.ElapsedSeconds();
    for (double batch_s = 0;
         !runs.empty() && batch.size() < kLargestBatch && batch_s < kBatchSeconds;
         runs.remove_prefix(1)) {
      const Run& run = runs.front();
      if (run.state->failed) continue;
      const double run_s = run.runs * slowness() * run.state->estimate.time_us / 1e6;
      if (batch_s + run_s > left_s) {
        all = false;
        continue;
      }
      batch_s += run_s;
      batch.push_back(run);
    }
    if (batch.empty()) continue;
    RETURN_IF_ERROR(MeasureBatch(batch));
    unconfirmed_.insert(unconfirmed_.end(), batch.begin(), batch.end());
    if (unconfirmed_.size() >= kCallsPerControl) RETURN_IF_ERROR(TrackDrift());
  }
  return all;
}

absl::StatusOr<std::vector<double>> CandidateSet::Sustain(CandidateState& state, int samples) {
  ASSIGN_OR_RETURN(Outcome outcome, profiler_.TimeOne(state.candidate, samples, wire::SUSTAINED));
  // A clock that falls is the point of this run, and no disturbance.
  outcome.noisy = false;
  return Accept(state, outcome) ? std::move(outcome.samples_us) : std::vector<double>();
}

absl::StatusOr<bool> CandidateSet::Check(CandidateState& state) {
  if (state.checked || state.failed) return !state.failed;
  const double start_s = profiler_.ElapsedSeconds();
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.Check(state.candidate));
  if (!Accept(state, outcome)) return false;
  check_overhead_s_ = std::max(
      profiler_.ElapsedSeconds() - start_s - slowness() * state.estimate.time_us / 1e6, 0.0);
  state.checked = true;
  checked_.push_back(&state);
  if (control_ == nullptr) RETURN_IF_ERROR(ChooseControl());
  return !state.failed;
}

absl::StatusOr<bool> CandidateSet::RunControl(int runs, std::vector<double>& samples_us) {
  ASSIGN_OR_RETURN(const Outcome outcome, profiler_.TimeOne(control_->candidate, runs));
  samples_us.insert(samples_us.end(), outcome.samples_us.begin(), outcome.samples_us.end());
  return Accept(*control_, outcome);
}

// A control is like the contenders, and costs little, if it is not far slower than the leader.
absl::Status CandidateSet::ChooseControl() {
  CandidateState* const leader = Leader(ConstraintLevel::Any());
  if (leader == nullptr ||
      slowness() * leader->estimate.time_us > kLongestControlShare * budget_s_ * 1e6 ||
      (control_ != nullptr && control_->estimate.time_us < 2 * leader->estimate.time_us)) {
    return absl::OkStatus();
  }
  control_ = leader;
  std::vector<double> samples_us;
  ASSIGN_OR_RETURN(const bool ran, RunControl(DriftTracker::kRunsToBeSure, samples_us));
  if (ran) drift_.Start(samples_us);
  return absl::OkStatus();
}

absl::Status CandidateSet::TrackDrift() {
  const std::vector<Run> runs = std::exchange(unconfirmed_, {});
  if (runs.empty() || profiler_.ElapsedSeconds() >= budget_s_) return absl::OkStatus();
  if (control_ == nullptr) return ChooseControl();
  const double noise = RecentNoise();
  std::vector<double> samples_us;
  ASSIGN_OR_RETURN(bool ran, RunControl(1, samples_us));
  if (ran && drift_.Surprising(samples_us, noise)) {
    ASSIGN_OR_RETURN(ran, RunControl(DriftTracker::kRunsToBeSure - 1, samples_us));
  }
  if (!ran) return absl::OkStatus();
  const bool step = drift_.Surprising(samples_us, noise);
  drift_.Follow(samples_us, step);
  if (step) RETURN_IF_ERROR(MeasureAgain(runs));
  return ChooseControl();
}

// Runs are repeated only once, or a device whose speed never settles would get nothing done.
absl::Status CandidateSet::MeasureAgain(const std::vector<Run>& runs) {
  const double best_us = BestTimeUs();
  std::vector<Run> again;
  for (const Run& run : runs) {
    CandidateState& state = *run.state;
    if (!state.Active() || state.estimate.time_us > kFarSlower * best_us) continue;
    again.push_back(run);
    if (run.purpose == Purpose::kWarmUp) continue;
    std::vector<double>& samples_us =
        run.purpose == Purpose::kFresh ? state.fresh_us : state.samples_us;
    samples_us.resize(samples_us.size() - run.runs);
  }
  double needed_s = 0;
  std::erase_if(again, [&](const Run& run) {
    if (!Affords(*run.state, run.runs, budget_s_ - needed_s)) return true;
    needed_s += run.runs * slowness() * run.state->estimate.time_us / 1e6;
    return false;
  });
  for (absl::Span<const Run> rest = again; !rest.empty();) {
    const absl::Span<const Run> batch = rest.subspan(0, kLargestBatch);
    RETURN_IF_ERROR(MeasureBatch(batch));
    rest.remove_prefix(batch.size());
  }
  return absl::OkStatus();
}

void CandidateSet::RetireLosers() {
  std::erase_if(ran_, [](const CandidateState* state) { return state->failed; });
  std::ranges::stable_sort(ran_, {},
                           [](const CandidateState* state) { return state->estimate.time_us; });
  // These count the candidates that are faster than the present one.
  std::map<ConstraintLevel, size_t> by_level;
  std::map<int64_t, int> by_engine;
  std::erase_if(ran_, [&](CandidateState* state) {
    size_t ahead = 0;
    for (const auto& [level, count] : by_level) ahead += state->level.Admits(level) ? count : 0;
    ++by_level[state->level];
    const bool best_of_engine =
        ++by_engine[state->candidate.algorithm().algo_id()] <= kKeptOfEachEngine;
    // The race ranks a little differently, so it is left a margin.
    state->retired =
        ahead >= 2 * kRaceEntrants && !best_of_engine && !state->checked && IsFromSweep(*state);
    if (state->retired) FreeCandidate(*state);
    return state->retired;
  });
}

void CandidateSet::EndScreen() {
  earlier_noise_ = RelativeNoise();
  unconfirmed_.clear();
  RetireLosers();
  std::ranges::sort(ran_, {}, &CandidateState::position);
  for (CandidateState* state : ran_) {
    state->samples_us.clear();
    state->screened_us = state->estimate.time_us;
    state->estimate = {state->screened_us, 0, 1};
  }
  pattern_ = wire::BACK_TO_BACK;
}

void CandidateSet::RescaleUnraced() {
  std::vector<double> ratios;
  for (const CandidateState* state : ran_) {
    if (!state->samples_us.empty()) ratios.push_back(state->estimate.time_us / state->screened_us);
  }
  const double ratio = ratios.empty() ? 1 : Quantile(std::move(ratios), 0.5);
  for (CandidateState* state : ran_) {
    if (state->samples_us.empty()) state->estimate.time_us = ratio * state->screened_us;
  }
}

bool CandidateSet::Affords(const CandidateState& state, int runs, double deadline_s) const {
  return profiler_.ElapsedSeconds() + runs * slowness() * state.estimate.time_us / 1e6 <=
         deadline_s;
}

bool CandidateSet::AffordsCheck(const CandidateState& state, double deadline_s) const {
  return state.checked || Leader(ConstraintLevel::Usual()) == nullptr ||
         Affords(state, 1, deadline_s - check_overhead_s_);
}

CandidateState* CandidateSet::Leader(const ConstraintLevel& level) const {
  CandidateState* leader = nullptr;
  for (CandidateState* state : checked_) {
    if (level.Admits(state->level) &&
        (leader == nullptr || state->estimate.time_us < leader->estimate.time_us)) {
      leader = state;
    }
  }
  return leader;
}

double CandidateSet::BestTimeUs() const {
  const CandidateState* leader = Leader(ConstraintLevel::Any());
  return leader == nullptr ? INFINITY : leader->estimate.time_us;
}

double CandidateSet::RelativeNoise() const {
  std::vector<double> deviations;
  for (const CandidateState* ran : ran_) {
    const CandidateState& state = *ran;
    // Neighbouring samples differ by noise alone. A few from each candidate are enough.
    for (size_t i = 1; i < std::min<size_t>(state.samples_us.size(), 16); ++i) {
      deviations.push_back(std::fabs(std::log(state.samples_us[i] / state.samples_us[i - 1])));
    }
  }
  if (deviations.size() < 4) return earlier_noise_;
  // Four in five differences of two normal samples lie within 1.812 sigma.
  return std::max(Quantile(std::move(deviations), 0.8) / 1.812, 0.005);
}

double CandidateSet::RecentNoise() {
  if (all_.runs >= noise_due_at_run_) {
    recent_noise_ = RelativeNoise();
    noise_due_at_run_ = all_.runs * 3 / 2;
  }
  return recent_noise_;
}

std::vector<CandidateState*> CandidateSet::Active() const {
  std::vector<CandidateState*> in_play;
  std::ranges::copy_if(ran_, std::back_inserter(in_play), &CandidateState::Active);
  return in_play;
}

std::vector<ConstraintLevel> CandidateSet::Levels() const {
  std::set<ConstraintLevel> present;
  for (const CandidateState* state : Active()) present.insert(state->level);
  // A caller may allow at once what no one candidate demands at once.
  std::set<ConstraintLevel> levels;
  for (const ConstraintLevel& level : present) {
    for (int allowed = 0; allowed < 8; ++allowed) {
      levels.insert({level.workspace_bytes, level.nondeterministic || (allowed & 1) != 0,
                     level.reduced_precision || (allowed & 2) != 0,
                     level.outside_heuristic_list || (allowed & 4) != 0});
    }
  }
  return {levels.begin(), levels.end()};
}

void CandidateSet::Shuffle(std::vector<CandidateState*>& states) {
  std::ranges::shuffle(states, random_);
}

void CandidateSet::SetPhase(v1::Progress::Phase phase) {
  progress_.set_phase(phase);
  Report();
}

void CandidateSet::Report() {
  reported_at_s_ = profiler_.ElapsedSeconds();
  progress_.set_found(static_cast<int>(states_.size()));
  if (!checked_.empty()) progress_.set_best_us(slowness() * BestTimeUs());
  if (on_progress_) on_progress_(progress_);
}

}  // namespace autotune
