#include "autotune/search/guide.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

namespace autotune {
namespace {

constexpr size_t kFewestTried = 5;
// So few are soon tried in any order. A CPU has no more, and so keeps its cores for its kernels.
constexpr size_t kFewestOpen = 64;
// Of the screen's time, on one core.
constexpr double kGuideShare = 0.05;
// Later on, one more measurement changes little.
constexpr size_t kTriedPerNews = 256;

}  // namespace

void Guide::Add(Runner& runner, bool open) {
  runner.number = static_cast<int>(runners_.size());
  runners_.push_back(&runner);
  news_.listed.emplace_back(runner.candidate, open);
  open_ += open ? 1 : 0;
}

void Guide::TakeRanking() {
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

Runner* Guide::Propose() {
  TakeRanking();
  for (auto& hopes = ranking_.hopes; !hopes.empty();) {
    std::ranges::pop_heap(hopes);
    Runner* const runner = runners_[hopes.back().second];
    hopes.pop_back();
    if (!runner->started) return runner;
  }
  return nullptr;
}

// A ranking is worth most at the start, so the share is spent early: half of it in the first
// sixteenth of the screen.
bool Guide::IsWorthRanking() const {
  if (tried_ < kFewestTried || open_ < kFewestOpen || news_.tried.size() <= tried_ / kTriedPerNews)
    return false;
  const double elapsed_s = profiler_.ElapsedSeconds();
  const double whole_s = std::min(
      deadline_s_, elapsed_s * static_cast<double>(runners_.size()) / static_cast<double>(tried_));
  return spent_s_ <= kGuideShare * whole_s * std::pow(elapsed_s / whole_s, 0.25);
}

void Guide::Start(const Runner& runner) {
  TakeRanking();
  if (coming_.valid() || held_ || !IsWorthRanking()) return;
  news_.running = runner.number;
  News news = std::exchange(news_, {});
  if (profiler_.Simulated()) {
    held_until_s_ = profiler_.ElapsedSeconds() + held_.emplace(ranker_->Rank(news)).cost_s;
  } else {
    coming_ = std::async(std::launch::async, &Ranker::Rank, ranker_.get(), std::move(news));
  }
}

void Guide::Learn(const Runner& runner) {
  ++tried_;
  news_.tried.push_back({runner.number, runner.failed ? INFINITY : runner.estimate.time_us});
}

}  // namespace autotune
