#include "autotune/search/ranker.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>

#include "autotune/problem/algorithm.h"
#include "autotune/problem/statistics.h"
#include "autotune/search/gaussian_process.h"
#include "autotune/search/knob_table.h"

namespace autotune {
namespace {

// These bound the work of one ranking, however many candidates there are. The model ranks a pool:
// half of it the nearest to a few leaders, and half drawn at random.
constexpr size_t kPoolSize = 4096;
constexpr size_t kPoolLeaders = 5;
constexpr size_t kMostStudied = 256;
constexpr size_t kMostFitted = 128;
// The model is made afresh when the tried candidates have grown by this share, or by a few.
constexpr double kRefitGrowth = 1.0 / 6;
constexpr size_t kFewestBetweenFits = 3;

// The luckiest of the pool lies about this many deviations above its expected speed: sqrt(2 ln n).
constexpr float kBoundDeviations = 4;
// Few callers accept a nondeterministic candidate, or one that rounds its partial sums.
constexpr float kUnusualHandicap = 1;

// The cost is for one core of a server, without wide vectors.
constexpr double kSecondsPerProduct = 0.2e-9;
constexpr double kSecondsPerGap = 0.5e-9;
constexpr double kSecondsPerListed = 250e-9;

class ProcessRanker : public Ranker {
 public:
  Ranking Rank(const RankerUpdate& update) override {
    cost_s_ = 0;
    Note(update);
    std::vector<int> fresh;
    for (const RankerUpdate::Tried& tried : update.tried) {
      if (studied_.empty() || tried.number != studied_.back()) fresh.push_back(tried.number);
    }
    if (!process_ || studied_.size() + fresh.size() >= room_ ||
        4 * rows_.size() > 5 * listed_at_fit_) {
      fresh = Refit();
    }
    fresh.push_back(update.running);
    Study(fresh);

    const Eigen::VectorXf scores = process_->UpperBounds(
        SpeedsOf(absl::MakeSpan(studied_).first(studied_.size() - 1)), kBoundDeviations);
    Ranking ranking{.cost_s = cost_s_ + 2 * kSecondsPerProduct * Times(pool_, studied_)};
    for (int i = 0; i < std::ssize(pool_); ++i) {
      const Row& row = rows_[pool_[i]];
      if (row.open && std::isfinite(scores[i]))
        ranking.scores.emplace_back(scores[i] - (row.usual ? 0 : kUnusualHandicap), pool_[i]);
    }
    std::ranges::make_heap(ranking.scores);
    return ranking;
  }

 private:
  struct Row {
    bool open;
    bool usual;
    double time_us = 0;
  };

  static double Times(const auto& some, const auto& others) {
    return static_cast<double>(some.size()) * static_cast<double>(others.size());
  }

  void Note(const RankerUpdate& update) {
    for (const RankerUpdate::Listed& listed : update.listed) {
      table_.Add(listed.engine, listed.knobs);
      rows_.push_back({listed.open, listed.usual});
    }
    cost_s_ += kSecondsPerListed * static_cast<double>(update.listed.size());
    for (const auto& [number, time_us] : update.tried) {
      rows_[number].open = false;
      rows_[number].time_us = time_us;
      tried_.push_back(number);
    }
    rows_[update.running].open = false;
  }

  // Returns speeds with mean 0 and deviation 1. The slower half says nothing about the winner, and
  // would take up most of the model, so it and the failures all count as the median.
  Eigen::VectorXf SpeedsOf(absl::Span<const int> numbers) const {
    std::vector<double> speeds;
    for (const int number : numbers) speeds.push_back(1 / rows_[number].time_us);
    Eigen::ArrayXd kept =
        Eigen::Map<Eigen::ArrayXd>(speeds.data(), std::ssize(speeds)).max(Quantile(speeds, 0.5));
    kept -= kept.mean();
    return (kept / std::max(std::sqrt(kept.square().mean()), 1e-30)).cast<float>();
  }

  // Returns what the new process is to study: the fastest, the latest, and some of the rest.
  std::vector<int> Refit() {
    std::vector<int> chosen = tried_;
    const auto by_time = [&](int number) { return std::pair(rows_[number].time_us, number); };
    if (chosen.size() > kMostStudied) {
      constexpr auto kThird = static_cast<std::ptrdiff_t>(kMostStudied / 3);
      std::rotate(chosen.begin(), chosen.end() - kThird, chosen.end());
      const auto rest = chosen.begin() + 2 * kThird;
      std::ranges::nth_element(chosen.begin() + kThird, rest, chosen.end(), {}, by_time);
      DrawToFront(absl::MakeSpan(chosen).subspan(2 * kThird), kMostStudied - 2 * kThird);
      chosen.resize(kMostStudied);
    }
    std::ranges::sort(chosen, {}, by_time);

    const int knobs = table_.Rescale();
    if (covariance_.log_weights.size() != 2 * knobs + 1) covariance_ = Covariance(knobs);
    ChoosePool(absl::MakeSpan(chosen).first(std::min(chosen.size(), kPoolLeaders)));
    const absl::Span<const int> fitted = DrawToFront(absl::MakeSpan(chosen), kMostFitted);
    covariance_.Fit(table_.PointsOf(fitted), SpeedsOf(chosen).head(fitted.size()));
    cost_s_ += kSecondsPerGap * Times(fitted, fitted) * (8.0 * std::ssize(fitted) + 10.0 * knobs) +
               kSecondsPerGap * static_cast<double>(rows_.size()) * (40.0 + 5.0 * knobs);

    const auto growth = static_cast<size_t>(kRefitGrowth * static_cast<double>(tried_.size()));
    room_ = chosen.size() + std::clamp(growth, kFewestBetweenFits, kMostStudied / 2);
    process_.emplace(covariance_, table_.PointsOf(pool_), room_);
    studied_.clear();
    listed_at_fit_ = rows_.size();
    return chosen;
  }

  void ChoosePool(absl::Span<const int> leaders) {
    pool_.clear();
    for (int number = 0; number < std::ssize(rows_); ++number) {
      if (rows_[number].open) pool_.push_back(number);
    }
    if (pool_.size() <= kPoolSize) return;
    DrawToFront(absl::MakeSpan(pool_), kPoolSize / 2);
    const std::vector<uint8_t> distances = table_.DistancesFrom(leaders);
    // Ties are broken differently for each fit.
    const uint32_t salt = random_() | 1;
    std::ranges::nth_element(
        pool_.begin() + kPoolSize / 2, pool_.begin() + kPoolSize, pool_.end(), {},
        [&](int number) { return uint64_t{distances[number]} << 32 | uint32_t{salt * number}; });
    pool_.resize(kPoolSize);
  }

  // Moves up to `count` random ones to the front, and returns them.
  absl::Span<int> DrawToFront(absl::Span<int> numbers, size_t count) {
    count = std::min(count, numbers.size());
    for (size_t i = 0; i < count; ++i)
      std::swap(numbers[i], numbers[i + random_() % (numbers.size() - i)]);
    return numbers.first(count);
  }

  void Study(const std::vector<int>& numbers) {
    const Points points = table_.PointsOf(numbers);
    process_->Add(points);
    const size_t halfway = studied_.size() + numbers.size() / 2;
    const auto products = static_cast<double>(halfway);
    cost_s_ += Times(pool_, numbers) * (kSecondsPerProduct * products +
                                        kSecondsPerGap * static_cast<double>(points.cols() + 4));
    studied_.insert(studied_.end(), numbers.begin(), numbers.end());
  }

  KnobTable table_;
  std::vector<Row> rows_;
  std::vector<int> tried_;
  Covariance covariance_{0};
  std::optional<GaussianProcess> process_;
  // These are the process's pool, and its points in order. The last point has no time yet.
  std::vector<int> pool_;
  std::vector<int> studied_;
  size_t room_ = 0;
  size_t listed_at_fit_ = 0;
  double cost_s_ = 0;
  std::mt19937 random_;
};

}  // namespace

RankerUpdate::Listed::Listed(const v1::Candidate& candidate, bool may_propose)
    : engine(candidate.algorithm().algo_id()),
      knobs(candidate.algorithm().tuning_knobs().begin(),
            candidate.algorithm().tuning_knobs().end()),
      usual(Admits(v1::Constraints::default_instance(), candidate)),
      open(may_propose) {}

// The interface keeps Eigen's headers out of the rest of the search.
std::unique_ptr<Ranker> Ranker::Create() { return std::make_unique<ProcessRanker>(); }

}  // namespace autotune
