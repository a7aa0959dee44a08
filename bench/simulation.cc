#include "bench/simulation.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "autotune/problem/algorithm.h"

namespace autotune::bench {
namespace {

double Uniform(std::mt19937_64& random, double low, double high) {
  return std::uniform_real_distribution(low, high)(random);
}

// `near` candidates are spread evenly from 100 us to `edge_us`, and the rest lie beyond it.
auto Crowd(int count, int near, double edge_us, double median_us = 90, double sigma = 1) {
  return [=](std::mt19937_64& random) {
    std::vector<double> times_us(count);
    std::lognormal_distribution tail(std::log(median_us), sigma);
    for (int i = 0; i < count; ++i) {
      times_us[i] = i < near ? std::lerp(100, edge_us, i / std::max(near - 1.0, 1.0))
                             : edge_us + tail(random);
    }
    return times_us;
  };
}

}  // namespace

const std::vector<World>& Worlds() {
  static const std::vector<World> kWorlds = {
      {"reference", Crowd(3000, 300, 110)},
      {"one clear winner", Crowd(3000, 1, 105, 20)},
      {"1,500 within 5%", Crowd(3000, 1500, 105)},
      {"heavy tail", Crowd(3000, 30, 110, 300, 2)},
      {"100 candidates", Crowd(100, 10, 110)},
      {"8% noise, 10% interrupted", Crowd(3000, 300, 110), 0.08, 0.05, 0.1},
      {"0.5% noise", Crowd(3000, 300, 110), 0.005, 0.005, 0.002},
      {"slow first runs", Crowd(3000, 300, 110), 0.03, 0.02, 0.02, 500},
      {"a clock that sags by 20%", Crowd(3000, 300, 110), 0.005, 0.005, 0.002, 0, 0.2},
  };
  return kWorlds;
}

Simulation::Simulation(const World& world, uint64_t seed)
    : world_(world),
      random_(seed),
      times_us_(world.draw_times_us(random_)),
      candidates_(times_us_.size()) {
  std::ranges::shuffle(times_us_, random_);
  if (!world.blind) ChooseSuggestions();
  drift_phase_ = Uniform(random_, 0, 2 * std::numbers::pi);
  drift_period_us_ = Uniform(random_, 0.5e6, 2e6);
  for (int i = 0; i < std::ssize(candidates_); ++i) {
    *candidates_[i].mutable_algorithm() = MakeAlgorithm(i % 20, {{0, i}}, 0);
    if (i < world.suggestions) candidates_[i].set_heuristic_rank(i);
  }
}

// Each suggestion is the candidate nearest to a time that is drawn for it. The later ones may be a
// little faster than the default, and are mostly slower.
void Simulation::ChooseSuggestions() {
  const bool cliff = Uniform(random_, 0, 1) < 0.1;
  const double default_us =
      BestTimeUs() * (cliff ? Uniform(random_, 1.3, 1.7) : Uniform(random_, 1, 1.15));
  for (int rank = 0; rank < std::min<int>(world_.suggestions, std::ssize(times_us_)); ++rank) {
    const double wanted_us = rank == 0 ? default_us : default_us * Uniform(random_, 0.96, 1.25);
    const auto place = times_us_.begin() + rank;
    std::iter_swap(place, std::ranges::min_element(place, times_us_.end(), {}, [&](double time_us) {
                     return std::fabs(time_us - wanted_us);
                   }));
  }
}

double Simulation::TrueTimeUs(const v1::Candidate& candidate) const {
  return times_us_.at(KnobOr(candidate.algorithm(), 0, 0));
}

double Simulation::BestTimeUs() const { return std::ranges::min(times_us_); }

double Simulation::Run(const v1::Candidate& candidate) {
  const double angle = drift_phase_ + 2 * std::numbers::pi * elapsed_us_ / drift_period_us_;
  double time_us = TrueTimeUs(candidate) * (1 + world_.drift * std::sin(angle)) *
                   std::exp(world_.noise * std::normal_distribution()(random_));
  if (warm_ups_ > world_.step_after) time_us *= 1 + world_.step;
  if (Uniform(random_, 0, 1) < world_.interrupted) time_us *= Uniform(random_, 1, 3);
  elapsed_us_ += time_us;
  return time_us;
}

absl::StatusOr<Listing> Simulation::List(double /*wait_s*/) {
  return std::exchange(listed_, true) ? Listing{{}, true} : Listing{candidates_, true};
}

absl::StatusOr<Outcome> Simulation::WarmUp(const v1::Candidate& candidate) {
  ++warm_ups_;
  const double extra_us = Uniform(random_, 0, 1) * world_.first_run_us;
  elapsed_us_ += extra_us;
  return Outcome{{Run(candidate) + extra_us}};
}

absl::StatusOr<Outcome> Simulation::Measure(const v1::Candidate& candidate, int runs) {
  Outcome outcome;
  for (int run = 0; run < runs; ++run) outcome.samples_us.push_back(Run(candidate));
  return outcome;
}

absl::StatusOr<Outcome> Simulation::Check(const v1::Candidate& candidate) {
  Run(candidate);
  return Outcome{};
}

}  // namespace autotune::bench
