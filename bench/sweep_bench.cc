// Replays one exhaustive sweep through the shipped search, for bench/sweeps.py.
//
//   sweep_bench model|engine SEEDS < SWEEP     one line of JSON for each seed
//   sweep_bench csv RECORDING                  a tuning's recording, as a file for sweeps.py
//
// Each line of SWEEP is "ENGINE KNOB...;TIME_US;SAMPLE_US...". A failed config has no times.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "autotune/answer/choose.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/recording.h"
#include "autotune/search/search.h"

namespace autotune::bench {
namespace {

constexpr double kShare = 0.05;
constexpr double kNear = 1.01;

struct Sweep {
  v1::Recording recording;
  // The truth, by algorithm. It is infinite for a failure.
  absl::flat_hash_map<std::string, double> times_us;
  double best_us = INFINITY;
};

absl::StatusOr<std::vector<double>> Numbers(absl::string_view text) {
  std::vector<double> numbers;
  for (const absl::string_view word : absl::StrSplit(text, ' ', absl::SkipEmpty())) {
    if (!absl::SimpleAtod(word, &numbers.emplace_back())) return Invalid(word, " is no number");
  }
  return numbers;
}

absl::StatusOr<Sweep> ReadSweep(std::istream& lines) {
  Sweep sweep;
  for (std::string line; std::getline(lines, line);) {
    const std::vector<absl::string_view> parts = absl::StrSplit(line, ';');
    if (parts.size() != 3) return Invalid("a line needs three parts: ", line);
    ASSIGN_OR_RETURN(const std::vector<double> values, Numbers(parts[0]));
    ASSIGN_OR_RETURN(const std::vector<double> truth_us, Numbers(parts[1]));
    ASSIGN_OR_RETURN(const std::vector<double> samples_us, Numbers(parts[2]));
    Knobs knobs;
    for (int i = 1; i < std::ssize(values); ++i) knobs[i] = std::llround(values[i]);
    v1::Recording::Entry& entry = *sweep.recording.add_entries();
    *entry.mutable_candidate()->mutable_algorithm() =
        MakeAlgorithm(std::llround(values.at(0)), knobs, 0);
    double& time_us = sweep.times_us[AlgorithmKey(entry.candidate().algorithm())] = INFINITY;
    if (truth_us.empty()) {
      entry.mutable_run_failure()->set_kind(v1::Failure::REFUSED);
      continue;
    }
    sweep.best_us = std::min(sweep.best_us, time_us = truth_us[0]);
    entry.set_warm_up_us(samples_us.empty() ? time_us : samples_us[0]);
    entry.mutable_samples_us()->Add(samples_us.begin(), samples_us.end());
  }
  return sweep;
}

// Notes when each better config is first measured. It either ends the screen after kShare of the
// configs, as a budget would, or ends the search at the first config near the best.
class Watched : public ProfilerWrapper {
 public:
  Watched(Profiler& inner, const Sweep& sweep, bool until_near)
      : ProfilerWrapper(inner), sweep_(sweep), until_near_(until_near) {}

  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override {
    std::vector<Outcome> outcomes;
    for (const auto& [candidate, runs] : batch) {
      ASSIGN_OR_RETURN(outcomes.emplace_back(), inner_.TimeOne(*candidate, runs, pattern));
      if (runs > 0) continue;
      const double time_us = sweep_.times_us.at(AlgorithmKey(candidate->algorithm()));
      ++tried_;
      if (time_us < best_us_) {
        best_us_ = time_us;
        steps_.push_back({tried_, ProfilerWrapper::ElapsedSeconds(), time_us});
      }
      if (until_near_ && near()) return absl::CancelledError("");
    }
    return outcomes;
  }

  double ElapsedSeconds() const override {
    const bool over = !until_near_ && tried_ + 1 > kShare * sweep_.recording.entries_size();
    return ProfilerWrapper::ElapsedSeconds() + (over ? kScreenShare * kMaxBudgetS : 0);
  }

  bool near() const { return best_us_ <= kNear * sweep_.best_us; }
  const nlohmann::json& steps() const { return steps_; }

 private:
  const Sweep& sweep_;
  const bool until_near_;
  int tried_ = 0;
  double best_us_ = INFINITY;
  nlohmann::json steps_ = nlohmann::json::array();
};

absl::Status ReplaySweep(Order order, int seeds) {
  ASSIGN_OR_RETURN(Sweep sweep, ReadSweep(std::cin));
  v1::SearchOptions options;
  options.set_budget_s(kMaxBudgetS);
  for (int seed = 0; seed < seeds; ++seed) {
    std::shuffle(sweep.recording.mutable_entries()->pointer_begin(),
                 sweep.recording.mutable_entries()->pointer_end(), std::mt19937(seed));
    Replayer device(sweep.recording, seed);
    Watched cut_short(device, sweep, false);
    ASSIGN_OR_RETURN(const v1::TuningResult result, Search(cut_short, options, nullptr, order));
    nlohmann::json line = {{"steps", cut_short.steps()}};
    if (const v1::Measurement* winner = Choose(result, [](auto&) { return true; }).winner)
      line["pick_us"] = sweep.times_us.at(AlgorithmKey(winner->candidate().algorithm()));
    if (!cut_short.near()) {
      Replayer again(sweep.recording, seed);
      Watched whole(again, sweep, true);
      Search(whole, options, nullptr, order).IgnoreError();
      line["steps"] = whole.steps();
    }
    std::cout << line << '\n';
  }
  return absl::OkStatus();
}

// It has the candidates that a caller who sets no constraints accepts. An absent knob is -1.
absl::Status PrintAsCsv(const std::string& path) {
  v1::Recording recording;
  if (std::ifstream file(path, std::ios::binary); !recording.ParseFromIstream(&file))
    return Invalid(path, " is no recording");
  std::set<int64_t> knobs;
  for (const v1::Recording::Entry& entry : recording.entries()) {
    for (const auto& knob : entry.candidate().algorithm().tuning_knobs()) knobs.insert(knob.first);
  }
  std::cout << "engine";
  for (const int64_t knob : knobs) std::cout << ",knob_" << knob;
  std::cout << ",time_us,samples_us\n";
  for (const v1::Recording::Entry& entry : recording.entries()) {
    const bool failed = entry.has_run_failure() || entry.has_check_failure();
    if ((!failed && !entry.has_warm_up_us()) || !Admits({}, entry.candidate())) continue;
    const v1::AlgorithmProto& algorithm = entry.candidate().algorithm();
    std::cout << algorithm.algo_id();
    for (const int64_t knob : knobs) std::cout << ',' << KnobOr(algorithm, knob, -1);
    std::vector<double> samples_us(entry.samples_us().begin(), entry.samples_us().end());
    if (samples_us.empty()) samples_us.push_back(entry.warm_up_us());
    std::cout << (failed
                      ? ",,"
                      : absl::StrCat(",", Summarize(samples_us).time_us, ",",
                                     absl::StrJoin(absl::MakeSpan(samples_us).subspan(0, 16), " ")))
              << '\n';
  }
  return absl::OkStatus();
}

absl::Status RunSweepBench(const std::vector<std::string>& words) {
  if (words.size() == 2 && words[0] == "csv") return PrintAsCsv(words[1]);
  int seeds = 0;
  if (words.size() != 2 || (words[0] != "model" && words[0] != "engine") ||
      !absl::SimpleAtoi(words[1], &seeds)) {
    return Invalid("usage: sweep_bench model|engine SEEDS < SWEEP, or sweep_bench csv RECORDING");
  }
  return ReplaySweep(words[0] == "model" ? Order::kByModel : Order::kByEngine, seeds);
}

}  // namespace
}  // namespace autotune::bench

// NOLINTNEXTLINE(bugprone-exception-escape): the JSON holds numbers alone.
int main(int argc, char** argv) {
  const absl::Status status = autotune::bench::RunSweepBench({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
