#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "autotune/base/status.h"
#include "autotune/search/phases.h"

namespace autotune {
namespace {

// Running each candidate twice would cost more than the whole race, so the warm-up is all that a
// clear loser gets. That is fair only as far as warm-ups tell the truth on this device. This class
// learns by how much they overstate, from candidates that are timed whatever their warm-up says.
class WarmUpTrust {
 public:
  bool WantsSample() { return excess_.size() < kFewest || ++asked_ % kEvery == 0; }

  void Learn(const Runner& runner, double leader_us) {
    const double time_us = runner.estimate.time_us;
    // Noise grows with the time, and only its size near the leader's time matters.
    excess_.push_back((runner.warm_up_us - time_us) * std::min(1.0, leader_us / time_us));
    if (excess_.size() > kMostRemembered) excess_.erase(excess_.begin());
    allowance_us_ = excess_.size() < kFewest ? INFINITY : std::max(Quantile(excess_, 0.9), 0.0);
  }

  double allowance_us() const { return allowance_us_; }

 private:
  static constexpr size_t kFewest = 32;
  static constexpr size_t kMostRemembered = 256;
  static constexpr int kEvery = 64;

  std::vector<double> excess_;
  int asked_ = 0;
  double allowance_us_ = INFINITY;
};

// A warm-up is never this much longer than a run, on top of kFarSlower.
constexpr double kOneTimeCostUs = 20e3;

bool IsHopeless(const Runner& runner, double leader_us) {
  return runner.warm_up_us > kFarSlower * leader_us + kOneTimeCostUs;
}

// No more is listed while so many candidates wait, since each takes a kilobyte.
constexpr size_t kMostWaiting = 65'536;
constexpr size_t kTriesBetweenRetirements = 16'384;
// A batch is at most this share of the tries before it, so that the predictor hears of the first
// ones soon.
constexpr size_t kTriesPerBatchMember = 64;
// A problem with little to gain is left once so many tries have not gained this much.
constexpr size_t kPatience = 512;
constexpr double kLeastGain = 1.01;

double LeaderTimeUs(const Field& field, const Level& level) {
  const Runner* leader = field.Leader(level);
  return leader == nullptr ? INFINITY : leader->estimate.time_us;
}

bool IsRanked(const Runner& runner) {
  return runner.candidate.has_heuristic_rank() || runner.hinted;
}

// Gives a sample to each runner whose warm-up leaves it a chance, and returns those runners.
absl::StatusOr<std::vector<Runner*>> SampleContenders(Field& field,
                                                      const std::vector<Runner*>& batch,
                                                      WarmUpTrust& trust, double deadline_s) {
  const double margin = 1 + std::clamp(6 * field.RecentNoise(), 0.03, 0.2);
  std::vector<Field::Run> runs;
  std::vector<Runner*> calibrating;
  for (Runner* runner : batch) {
    if (runner->failed || IsHopeless(*runner, field.BestTimeUs()) ||
        !field.Affords(*runner, 2, deadline_s)) {
      continue;
    }
    const bool calibrates = IsRanked(*runner) || trust.WantsSample();
    if (calibrates) calibrating.push_back(runner);
    if (calibrates || runner->warm_up_disturbed ||
        runner->warm_up_us - trust.allowance_us() <= margin * LeaderTimeUs(field, runner->level)) {
      runs.push_back({runner, Field::Purpose::kSample, 1});
    }
  }
  RETURN_IF_ERROR(field.Take(runs, deadline_s).status());
  const auto sampled = [](const Runner* r) { return !r->failed && !r->samples_us.empty(); };
  for (const Runner* runner : calibrating) {
    if (sampled(runner)) trust.Learn(*runner, field.BestTimeUs());
  }
  std::vector<Runner*> contenders;
  std::ranges::copy_if(batch, std::back_inserter(contenders), sampled);
  return contenders;
}

// Returns how many candidates the next batch may have, going by how long this one took.
absl::StatusOr<size_t> WarmUp(Field& field, const std::vector<Runner*>& batch) {
  std::vector<Field::Run> runs;
  runs.reserve(batch.size());
  for (Runner* runner : batch) runs.push_back({runner, Field::Purpose::kWarmUp, 1});
  const double start_s = field.profiler().ElapsedSeconds();
  RETURN_IF_ERROR(field.Take(runs).status());
  const double took_s = std::max(field.profiler().ElapsedSeconds() - start_s, 1e-9);
  return static_cast<size_t>(std::clamp<double>(
      kBatchSeconds / took_s * static_cast<double>(batch.size()), 1, kLargestBatch));
}

// Samples and checks those of a batch that may lead.
absl::Status FollowUp(Field& field, std::vector<Runner*> batch, WarmUpTrust& trust,
                      double deadline_s) {
  ASSIGN_OR_RETURN(const std::vector<Runner*> contenders,
                   SampleContenders(field, batch, trust, deadline_s));

  // One interrupted run must not lose a candidate that its warm-up or its library speaks for, and
  // one lucky run must not make a leader.
  std::vector<Field::Run> runs;
  for (Runner* runner : contenders) {
    const double time_us = runner->estimate.time_us;
    const double leader_us = LeaderTimeUs(field, runner->level);
    const bool doubtful =
        time_us > 1.15 * runner->warm_up_us || (IsRanked(*runner) && time_us < 4 * leader_us);
    const int more = time_us < leader_us ? 3 : 1;
    if ((doubtful || time_us < leader_us) && field.Affords(*runner, more + 1, deadline_s))
      runs.push_back({runner, Field::Purpose::kSample, more});
  }
  RETURN_IF_ERROR(field.Take(runs, deadline_s).status());

  // The fastest goes first, and may spare the others their check.
  std::ranges::stable_sort(batch, {}, [](const Runner* r) { return r->estimate.time_us; });
  for (Runner* runner : batch) {
    if (!runner->failed && runner->estimate.time_us < LeaderTimeUs(field, runner->level) &&
        field.AffordsCheck(*runner, deadline_s)) {
      RETURN_IF_ERROR(field.Check(*runner).status());
    }
  }
  return absl::OkStatus();
}

// Returns up to `most` runners. Only the first is waited for. The predictor has no say in the
// suggestions and the hints, so they need not be few.
absl::StatusOr<std::vector<Runner*>> NextBatch(Untried& untried, size_t most, size_t tried,
                                               double wait_s) {
  std::vector<Runner*> batch;
  while (batch.empty() || (batch.size() < most &&
                           (untried.has_ranked() || batch.size() < tried / kTriesPerBatchMember))) {
    ASSIGN_OR_RETURN(Runner* const runner, untried.Pop(batch.empty() ? wait_s : 0));
    if (runner == nullptr) break;
    batch.push_back(runner);
  }
  return batch;
}

// Counts the tries since the leader last gained anything worth having.
class Patience {
 public:
  void Note(size_t tries, double leader_us) {
    const bool gained = leader_us * kLeastGain < mark_us_;
    if (gained) mark_us_ = leader_us;
    idle_tries_ = gained || std::isinf(leader_us) ? 0 : idle_tries_ + tries;
  }
  bool exhausted() const { return idle_tries_ >= kPatience; }

 private:
  double mark_us_ = INFINITY;
  size_t idle_tries_ = 0;
};

}  // namespace

absl::StatusOr<ScreenEnd> Screen(Field& field, Untried& untried, const ScreenLimits& limits) {
  Profiler& profiler = field.profiler();
  WarmUpTrust trust;
  Patience patience;
  Listing listing;
  ScreenEnd end;
  size_t batch_size = 1;
  for (size_t tried = 0;;) {
    const bool has_answer = field.Leader(Level::Usual()) != nullptr;
    const double left_s =
        limits.deadline_s + (has_answer ? 0 : limits.grace_s) - profiler.ElapsedSeconds();
    const double wait_s = std::clamp(left_s, 0.0, 0.02);
    if (!listing.done && untried.size() < kMostWaiting) {
      ASSIGN_OR_RETURN(listing, profiler.List(untried.empty() ? wait_s : 0));
      for (v1::Candidate& candidate : std::exchange(listing.candidates, {})) {
        if (Runner& runner = field.Add(std::move(candidate)); !runner.failed) untried.Push(runner);
      }
    }
    if (untried.empty() && listing.done) {
      end = {.cut_short = listing.cut_short, .listing_incomplete = listing.incomplete};
      break;
    }
    end.stopped_early = limits.may_stop_early && listing.little_to_gain && patience.exhausted();
    end.cut_short = !end.stopped_early && left_s <= 0;
    if (end.stopped_early || end.cut_short) break;

    ASSIGN_OR_RETURN(const std::vector<Runner*> batch,
                     NextBatch(untried, has_answer ? batch_size : 1, tried, wait_s));
    if (batch.empty()) continue;
    ASSIGN_OR_RETURN(batch_size, WarmUp(field, batch));
    RETURN_IF_ERROR(FollowUp(field, batch, trust, limits.deadline_s));
    for (const Runner* runner : batch) untried.Learn(*runner);
    patience.Note(batch.size(), LeaderTimeUs(field, Level::Usual()));

    const size_t before = std::exchange(tried, tried + batch.size());
    if (tried / kTriesBetweenRetirements > before / kTriesBetweenRetirements) field.RetireLosers();
  }
  RETURN_IF_ERROR(field.KeepPace());
  end.strictest_alignment_bytes = listing.strictest_alignment_bytes;
  return end;
}

}  // namespace autotune
