// A seeded stand-in for a device, for the benchmark and for tests. Its figures are no GPU's.
#ifndef AUTOTUNE_BENCH_SIMULATION_H_
#define AUTOTUNE_BENCH_SIMULATION_H_

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "autotune/search/profiler.h"

namespace autotune::bench {

struct World {
  std::string name;
  // The true times, in any order.
  std::function<std::vector<double>(std::mt19937_64&)> draw_times_us;
  // Each is a share of a run's time.
  double noise = 0.03;
  double drift = 0.02;
  // This share of runs takes 1 to 3 times as long.
  double interrupted = 0.02;
  // A first run takes up to this much longer.
  double first_run_us = 0;
  // Once this many candidates have run, every run takes 1 + step times as long.
  double step = 0;
  int step_after = 8;
  // How many candidates the library suggests. They are among the faster ones, unless `blind`.
  int suggestions = 8;
  bool blind = false;
};

// The first is the reference: 3,000 candidates; the best at 100 us; 299 more spread evenly within
// 10% of it; the rest at 110 us plus a log-normal with median 90 us and sigma 1.
const std::vector<World>& Worlds();

// The library's suggestions come first, and the other candidates follow in random order. As in
// published sweeps, the default is 0 to 15% behind the best for nine seeds in ten, and up to 70%
// for the tenth. Candidate i has algo_id i % 20 and knob 0 = i. The clock counts every run:
// warm-ups and checks too.
class Simulation : public SerialProfiler {
 public:
  Simulation(const World& world, uint64_t seed);

  absl::StatusOr<Listing> List(double wait_s) override;
  absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) override;
  absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) override;
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override;
  double ElapsedSeconds() const override { return elapsed_us_ / 1e6; }
  bool Simulated() const override { return true; }

  double TrueTimeUs(const v1::Candidate& candidate) const;
  double BestTimeUs() const;

  // Tests may change both before the search starts.
  std::vector<v1::Candidate>& candidates() { return candidates_; }
  std::vector<double>& times_us() { return times_us_; }

 private:
  void ChooseSuggestions();
  double Run(const v1::Candidate& candidate);

  const World world_;
  std::mt19937_64 random_;
  std::vector<double> times_us_;
  std::vector<v1::Candidate> candidates_;
  double drift_phase_ = 0;
  double drift_period_us_ = 0;
  double elapsed_us_ = 0;
  int warm_ups_ = 0;
  bool listed_ = false;
};

}  // namespace autotune::bench

#endif  // AUTOTUNE_BENCH_SIMULATION_H_
