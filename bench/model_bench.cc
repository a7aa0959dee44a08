// What the model of the knobs costs, and that it does no harm where there is nothing to learn.
//
//   model_bench SEEDS
//
// Over 5 seeds, ordering 100,000 candidates of 20 us each takes 4.1% of the tuning's time on an AMD
// EPYC of family 25. The target is 10%.
#include <cmath>
#include <ctime>
#include <iostream>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_format.h"
#include "autotune/base/clock.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/search.h"
#include "bench/simulation.h"

namespace autotune::bench {
namespace {

double CpuSeconds(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return absl::ToDoubleSeconds(absl::DurationFromTimespec(time));
}

// Gives the candidates seven more knobs, as many as cuBLASLt has, which say nothing of their times.
void AddKnobs(Simulation& device) {
  for (v1::Candidate& candidate : device.candidates()) {
    int64_t rest = KnobOr(candidate.algorithm(), 0, 0);
    for (int knob = 1; knob < 8; ++knob, rest /= 6)
      (*candidate.mutable_algorithm()->mutable_tuning_knobs())[knob] = rest % 6;
  }
}

// Each run really takes its time, so that the model's thread runs as it does beside a GPU.
class RealTime : public ProfilerWrapper {
 public:
  using ProfilerWrapper::ProfilerWrapper;

  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override {
    absl::StatusOr<std::vector<Outcome>> outcomes = ProfilerWrapper::Time(batch, pattern);
    for (const Outcome& outcome : *outcomes) Spin(outcome);
    return outcomes;
  }
  double ElapsedSeconds() const override { return absl::ToDoubleSeconds(SteadyNow() - start_); }
  bool Simulated() const override { return false; }

  double busy_s = 0;

 private:
  void Spin(const Outcome& outcome) {
    for (const double sample_us : outcome.samples_us) {
      const double end_s = ElapsedSeconds() + sample_us / 1e6;
      while (ElapsedSeconds() < end_s) {
      }
      busy_s += sample_us / 1e6;
    }
  }

  const absl::Time start_ = SteadyNow();
};

void PrintCost(Order order) {
  const auto draw = [](std::mt19937_64& random) {
    std::vector<double> times_us(100'000);
    for (double& time_us : times_us) time_us = std::uniform_real_distribution(12.0, 28.0)(random);
    return times_us;
  };
  Simulation simulation({"", draw}, 1);
  AddKnobs(simulation);
  const auto other_threads_s = [] {
    return CpuSeconds(CLOCK_PROCESS_CPUTIME_ID) - CpuSeconds(CLOCK_THREAD_CPUTIME_ID);
  };
  const double before_s = other_threads_s();
  RealTime device(simulation);
  const double whole_s = Search(device, {}, nullptr, order)->coverage().search_s();
  const double model_s = std::max(other_threads_s() - before_s, 0.0);
  absl::PrintF("%s: %.2f s, of which the device idles %.2f s; the model takes %.3f s, or %.1f%%\n",
               order == Order::kByModel ? "by model" : "by engine", whole_s,
               whole_s - device.busy_s, model_s, 100 * model_s / whole_s);
}

// Counts the candidates up to the first within 1% of the best.
class UntilNear : public Simulation {
 public:
  using Simulation::Simulation;

  absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) override {
    ++tried;
    if (TrueTimeUs(candidate) <= 101) return absl::CancelledError("");
    return Simulation::WarmUp(candidate);
  }

  int tried = 0;
};

void PrintWithoutStructure(Order order, int seeds) {
  std::vector<double> counts;
  for (int seed = 0; seed < seeds; ++seed) {
    UntilNear device(Worlds().front(), seed);
    AddKnobs(device);
    Search(device, {}, nullptr, order).IgnoreError();
    counts.push_back(device.tried);
  }
  absl::PrintF("%s: a median of %.0f candidates, and %.0f at the 90th percentile\n",
               order == Order::kByModel ? "by model" : "by engine", Quantile(counts, 0.5),
               Quantile(counts, 0.9));
}

}  // namespace
}  // namespace autotune::bench

int main(int argc, char** argv) {
  using autotune::Order;
  int seeds = 0;
  if (argc != 2 || !absl::SimpleAtoi(argv[1], &seeds) || seeds < 1) {
    std::cerr << "usage: model_bench SEEDS\n";
    return 1;
  }
  std::cout << "100,000 candidates of 20 us, in real time\n";
  for (const Order order : {Order::kByEngine, Order::kByModel}) autotune::bench::PrintCost(order);
  std::cout << "Until one within 1% of the best, where the knobs say nothing\n";
  for (const Order order : {Order::kByEngine, Order::kByModel})
    autotune::bench::PrintWithoutStructure(order, seeds);
  // In the reference world, 30 of 3,000 are so near.
  absl::PrintF("in random order: %.0f and %.0f\n", 3000 * (1 - std::pow(0.5, 1.0 / 30)),
               3000 * (1 - std::pow(0.1, 1.0 / 30)));
}
