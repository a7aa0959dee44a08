#include "autotune/search/async_ranker.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace autotune {
namespace {

constexpr size_t kFewestTried = 5;
// Fewer candidates are soon tried in any order. A CPU has no more, so its kernels keep its cores.
constexpr size_t kFewestOpen = 64;
// Ranking may take this share of the screen's time, on one core.
constexpr double kRankingShare = 0.05;
// A ranking waits for one more new time per this many tried, as one alone then changes little.
constexpr size_t kTriedPerUpdate = 256;

}  // namespace

void AsyncRanker::Add(CandidateState& state, bool open) {
  state.number = static_cast<int>(states_.size());
  states_.push_back(&state);
  update_.listed.emplace_back(state.candidate, open);
  open_ += open ? 1 : 0;
}

void AsyncRanker::TakeRanking() {
  if (coming_.valid() && coming_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    ranking_ = coming_.get();
  } else if (held_ && profiler_.ElapsedSeconds() >= held_until_s_) {
    ranking_ = *std::move(held_);
    held_.reset();
  } else {
    return;
  }
  spent_s_ += ranking_.cost_s;
}

CandidateState* AsyncRanker::Propose() {
  TakeRanking();
  for (auto& scores = ranking_.scores; !scores.empty();) {
    std::ranges::pop_heap(scores);
    CandidateState* const state = states_[scores.back().second];
    scores.pop_back();
    if (!state->started) return state;
  }
  return nullptr;
}

// A ranking is worth most at the start, so the share is spent early: half of it in the first
// sixteenth of the screen.
bool AsyncRanker::IsWorthRanking() const {
  if (tried_ < kFewestTried || open_ < kFewestOpen ||
      update_.tried.size() <= tried_ / kTriedPerUpdate)
    return false;
  const double elapsed_s = profiler_.ElapsedSeconds();
  const double whole_s = std::min(
      deadline_s_, elapsed_s * static_cast<double>(states_.size()) / static_cast<double>(tried_));
  return spent_s_ <= kRankingShare * whole_s * std::pow(elapsed_s / whole_s, 0.25);
}

void AsyncRanker::Start(const CandidateState& state) {
  TakeRanking();
  if (coming_.valid() || held_ || !IsWorthRanking()) return;
  update_.running = state.number;
  RankerUpdate update = std::exchange(update_, {});
  if (profiler_.Simulated()) {
    held_until_s_ = profiler_.ElapsedSeconds() + held_.emplace(ranker_->Rank(update)).cost_s;
  } else {
    coming_ = std::async(std::launch::async, &Ranker::Rank, ranker_.get(), std::move(update));
  }
}

void AsyncRanker::Learn(const CandidateState& state) {
  ++tried_;
  update_.tried.push_back({state.number, state.failed ? INFINITY : state.estimate.time_us});
}

}  // namespace autotune
