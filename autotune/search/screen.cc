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

  void Learn(const CandidateState& state, double leader_us) {
    const double time_us = state.estimate.time_us;
    // Noise grows with the time, and only its size near the leader's time matters.
    excess_.push_back((state.warm_up_us - time_us) * std::min(1.0, leader_us / time_us));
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

bool IsHopeless(const CandidateState& state, double leader_us) {
  return state.warm_up_us > kFarSlower * leader_us + kOneTimeCostUs;
}

// No more is listed while so many candidates wait, since each takes a kilobyte.
constexpr size_t kMostWaiting = 65'536;
constexpr size_t kTriesBetweenRetirements = 16'384;
// A batch has one member per this many earlier tries, so that the ranker gets the first times soon.
constexpr size_t kTriesPerBatchMember = 64;
// A problem with little to gain is left once so many tries have not gained this much.
constexpr size_t kPatience = 512;
constexpr double kLeastGain = 1.01;

double LeaderTimeUs(const CandidateSet& candidates, const ConstraintLevel& level) {
  const CandidateState* leader = candidates.Leader(level);
  return leader == nullptr ? INFINITY : leader->estimate.time_us;
}

bool IsRanked(const CandidateState& state) {
  return state.candidate.has_heuristic_rank() || state.hinted;
}

// Gives a sample to each candidate whose warm-up leaves it a chance, and returns those candidates.
absl::StatusOr<std::vector<CandidateState*>> SampleContenders(
    CandidateSet& candidates, const std::vector<CandidateState*>& batch, WarmUpTrust& trust,
    double deadline_s) {
  const double margin = 1 + std::clamp(6 * candidates.RecentNoise(), 0.03, 0.2);
  std::vector<CandidateSet::Run> runs;
  std::vector<CandidateState*> calibrating;
  for (CandidateState* state : batch) {
    if (state->failed || IsHopeless(*state, candidates.BestTimeUs()) ||
        !candidates.Affords(*state, 2, deadline_s)) {
      continue;
    }
    const bool calibrates = IsRanked(*state) || trust.WantsSample();
    if (calibrates) calibrating.push_back(state);
    if (calibrates || state->warm_up_disturbed ||
        state->warm_up_us - trust.allowance_us() <=
            margin * LeaderTimeUs(candidates, state->level)) {
      runs.push_back({state, CandidateSet::Purpose::kSample, 1});
    }
  }
  RETURN_IF_ERROR(candidates.Measure(runs, deadline_s).status());
  const auto sampled = [](const CandidateState* r) { return !r->failed && !r->samples_us.empty(); };
  for (const CandidateState* state : calibrating) {
    if (sampled(state)) trust.Learn(*state, candidates.BestTimeUs());
  }
  std::vector<CandidateState*> contenders;
  std::ranges::copy_if(batch, std::back_inserter(contenders), sampled);
  return contenders;
}

// Returns how many candidates the next batch may have, going by how long this one took.
absl::StatusOr<size_t> WarmUp(CandidateSet& candidates, const std::vector<CandidateState*>& batch) {
  std::vector<CandidateSet::Run> runs;
  runs.reserve(batch.size());
  for (CandidateState* state : batch) runs.push_back({state, CandidateSet::Purpose::kWarmUp, 1});
  const double start_s = candidates.profiler().ElapsedSeconds();
  RETURN_IF_ERROR(candidates.Measure(runs).status());
  const double took_s = std::max(candidates.profiler().ElapsedSeconds() - start_s, 1e-9);
  return static_cast<size_t>(std::clamp<double>(
      kBatchSeconds / took_s * static_cast<double>(batch.size()), 1, kLargestBatch));
}

// Samples and checks those of a batch that may lead.
absl::Status FollowUp(CandidateSet& candidates, std::vector<CandidateState*> batch,
                      WarmUpTrust& trust, double deadline_s) {
  ASSIGN_OR_RETURN(const std::vector<CandidateState*> contenders,
                   SampleContenders(candidates, batch, trust, deadline_s));

  // One interrupted run must not lose a candidate that its warm-up or its library speaks for, and
  // one lucky run must not make a leader.
  std::vector<CandidateSet::Run> runs;
  for (CandidateState* state : contenders) {
    const double time_us = state->estimate.time_us;
    const double leader_us = LeaderTimeUs(candidates, state->level);
    const bool doubtful =
        time_us > 1.15 * state->warm_up_us || (IsRanked(*state) && time_us < 4 * leader_us);
    const int more = time_us < leader_us ? 3 : 1;
    if ((doubtful || time_us < leader_us) && candidates.Affords(*state, more + 1, deadline_s))
      runs.push_back({state, CandidateSet::Purpose::kSample, more});
  }
  RETURN_IF_ERROR(candidates.Measure(runs, deadline_s).status());

  // The fastest goes first, and may spare the others their check.
  std::ranges::stable_sort(batch, {}, [](const CandidateState* r) { return r->estimate.time_us; });
  for (CandidateState* state : batch) {
    if (!state->failed && state->estimate.time_us < LeaderTimeUs(candidates, state->level) &&
        candidates.AffordsCheck(*state, deadline_s)) {
      RETURN_IF_ERROR(candidates.Check(*state).status());
    }
  }
  return absl::OkStatus();
}

// Returns up to `most` candidates, and waits only for the first. The ranker does not order the
// suggestions and the hints, so their batches need not be small.
absl::StatusOr<std::vector<CandidateState*>> NextBatch(CandidateQueue& queue, size_t most,
                                                       size_t tried, double wait_s) {
  std::vector<CandidateState*> batch;
  while (batch.empty() || (batch.size() < most &&
                           (queue.has_ranked() || batch.size() < tried / kTriesPerBatchMember))) {
    ASSIGN_OR_RETURN(CandidateState* const state, queue.Pop(batch.empty() ? wait_s : 0));
    if (state == nullptr) break;
    batch.push_back(state);
  }
  return batch;
}

// Counts the tries since the leader last gained anything worth having.
class EarlyStopping {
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

absl::StatusOr<ScreenEnd> Screen(CandidateSet& candidates, CandidateQueue& queue,
                                 const ScreenLimits& limits) {
  Profiler& profiler = candidates.profiler();
  WarmUpTrust trust;
  EarlyStopping patience;
  Listing listing;
  ScreenEnd end;
  size_t batch_size = 1;
  for (size_t tried = 0;;) {
    const bool has_answer = candidates.Leader(ConstraintLevel::Usual()) != nullptr;
    const double left_s =
        limits.deadline_s + (has_answer ? 0 : limits.grace_s) - profiler.ElapsedSeconds();
    const double wait_s = std::clamp(left_s, 0.0, 0.02);
    if (!listing.done && queue.size() < kMostWaiting) {
      ASSIGN_OR_RETURN(listing, profiler.List(queue.empty() ? wait_s : 0));
      for (v1::Candidate& candidate : std::exchange(listing.candidates, {})) {
        if (CandidateState& state = candidates.Add(std::move(candidate)); !state.failed)
          queue.Push(state);
      }
    }
    if (queue.empty() && listing.done) {
      end = {.cut_short = listing.cut_short, .listing_incomplete = listing.incomplete};
      break;
    }
    end.stopped_early = limits.may_stop_early && listing.little_to_gain && patience.exhausted();
    end.cut_short = !end.stopped_early && left_s <= 0;
    if (end.stopped_early || end.cut_short) break;

    ASSIGN_OR_RETURN(const std::vector<CandidateState*> batch,
                     NextBatch(queue, has_answer ? batch_size : 1, tried, wait_s));
    if (batch.empty()) continue;
    ASSIGN_OR_RETURN(batch_size, WarmUp(candidates, batch));
    RETURN_IF_ERROR(FollowUp(candidates, batch, trust, limits.deadline_s));
    for (const CandidateState* state : batch) queue.Learn(*state);
    patience.Note(batch.size(), LeaderTimeUs(candidates, ConstraintLevel::Usual()));

    const size_t before = std::exchange(tried, tried + batch.size());
    if (tried / kTriesBetweenRetirements > before / kTriesBetweenRetirements)
      candidates.RetireLosers();
  }
  RETURN_IF_ERROR(candidates.TrackDrift());
  end.strictest_alignment_bytes = listing.strictest_alignment_bytes;
  return end;
}

}  // namespace autotune
