// These run on the seeded simulation, whose clock is its own.
#include "autotune/search/search.h"

#include <map>
#include <set>

#include "autotune/answer/choose.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/confirm.h"
#include "autotune/search/recording.h"
#include "bench/simulation.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

int IndexOf(const v1::Candidate& candidate) {
  return static_cast<int>(KnobOr(candidate.algorithm(), 0, -1));
}

constexpr int kSuggestions = 40;

// 200 candidates at 150 us, until a test says otherwise. It notes what the search does.
class Scripted : public bench::Simulation {
 public:
  explicit Scripted(uint64_t seed = 1)
      : Simulation({.draw_times_us = [](auto&) { return std::vector<double>(200, 150); },
                    .suggestions = kSuggestions},
                   seed) {}

  void Set(int index, double time_us, const std::string& notes = "") {
    times_us()[index] = time_us;
    candidates()[index].MergeFrom(Proto<v1::Candidate>(notes));
  }

  absl::StatusOr<Outcome> WarmUp(const v1::Candidate& candidate) override {
    tried.push_back(IndexOf(candidate));
    return Simulation::WarmUp(candidate);
  }
  absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) override {
    samples[IndexOf(candidate)] += runs;
    return Simulation::Measure(candidate, runs);
  }
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override {
    if (wrong.contains(IndexOf(candidate)))
      return Outcome{.failure = Proto<v1::Failure>("kind: WRONG_RESULT")};
    passed.insert(IndexOf(candidate));
    return Outcome{};
  }

  absl::StatusOr<bool> Ready(const v1::Candidate& /*candidate*/, double wait_s) override {
    return wait_s > 0 || std::ssize(tried) >= built_after_tries;
  }

  int built_after_tries = 1000;
  std::set<int> wrong;
  std::set<int> passed;
  std::vector<int> tried;
  std::map<int, int> samples;
};

Choice ChoiceOf(const v1::TuningResult& result, const std::string& constraints = "") {
  return Choose(result, std::bind_front(Admits, Proto<v1::Constraints>(constraints)));
}

int WinnerOf(const v1::TuningResult& result, const std::string& constraints = "") {
  const Choice choice = ChoiceOf(result, constraints);
  return choice.winner == nullptr ? -1 : IndexOf(choice.winner->candidate());
}

TEST(Search, FindsANearBestAmongThousands) {
  for (int seed = 0; seed < 5; ++seed) {
    bench::Simulation device(bench::Worlds().front(), seed);
    const v1::TuningResult result = Must(Search(device, {}));
    EXPECT_LT(device.TrueTimeUs(ChoiceOf(result).winner->candidate()), 101.5);
    EXPECT_EQ(result.coverage().measured(), 3000);
    EXPECT_FALSE(result.coverage().cut_short());
  }
}

TEST(Search, OneTuningAnswersEveryConstraint) {
  Scripted device;
  device.Set(50, 80, "nondeterministic: true");
  device.Set(70, 90, "reduced_precision: true");
  device.Set(90, 100, "algorithm { workspace_size { value: 50000000 } }");
  device.Set(110, 110, "algorithm { workspace_size { value: 5000 } }");
  device.Set(130, 120);
  device.Set(5, 140, "xla_position { index: 5 }");
  device.Set(10, 130, "xla_position { index: 10 }");
  const v1::TuningResult result = Must(Search(device, {}));
  EXPECT_EQ(WinnerOf(result, "allow_nondeterministic: true allow_reduced_precision: true"), 50);
  EXPECT_EQ(WinnerOf(result, "allow_reduced_precision: true"), 70);
  EXPECT_EQ(WinnerOf(result), 90);
  EXPECT_EQ(WinnerOf(result, "max_workspace_bytes: 5000"), 110);
  EXPECT_EQ(WinnerOf(result, "max_workspace_bytes: 4999"), 130);
  EXPECT_EQ(WinnerOf(result, "within_xla_list: true"), 10);
}

TEST(Search, KeepsOnlyWhatPassedTheCheck) {
  Scripted device;
  device.Set(60, 10);
  device.Set(61, 100);
  device.wrong = {0, 60};
  const v1::TuningResult result = Must(Search(device, {}));
  EXPECT_EQ(WinnerOf(result), 61);
  EXPECT_EQ(IndexOf(ChoiceOf(result).library_default->candidate()), 1);
  EXPECT_EQ(result.failures_size(), 2);
  std::set<int64_t> engines;
  for (const v1::Measurement& kept : result.kept()) {
    EXPECT_THAT(device.passed, Contains(IndexOf(kept.candidate())));
    engines.insert(kept.candidate().algorithm().algo_id());
  }
  EXPECT_EQ(engines.size(), 20);
}

TEST(Search, KeepsASecondEngineHoweverFarAheadTheFirstIs) {
  Scripted device;
  device.Set(0, 5);
  device.Set(63, 100);
  const v1::TuningResult result = Must(Search(device, {}));
  ASSERT_EQ(result.kept_size(), 2);
  EXPECT_EQ(IndexOf(result.kept(1).candidate()), 63);
}

TEST(Search, KeepsNothingIfAllAreWrong) {
  Scripted device;
  for (int i = 0; i < 200; ++i) device.wrong.insert(i);
  EXPECT_THAT(Must(Search(device, {})).kept(), IsEmpty());
}

TEST(Search, NeverRunsAKnownBadCandidate) {
  Scripted device;
  device.Set(3, 10, "known_bad: 'it drops terms'");
  const v1::TuningResult result = Must(Search(device, {}));
  EXPECT_THAT(device.tried, Not(Contains(3)));
  EXPECT_EQ(result.failures(0).reason(), "it drops terms");
}

TEST(Search, RunsAFarSlowerCandidateOnce) {
  Scripted device;
  device.Set(7, 1.4e6);
  Must(Search(device, {}));
  EXPECT_EQ(std::ranges::count(device.tried, 7), 1);
  EXPECT_EQ(device.samples[7], 0);
}

// The luckiest of 200 equals looks faster than the rest, until it is timed afresh.
TEST(Search, AmongEqualsTheDefaultStaysAndNoSpeedUpIsClaimed) {
  int kept_default = 0;
  double mean_ratio = 0;
  for (int seed = 0; seed < 40; ++seed) {
    Scripted device(seed);
    const v1::TuningResult result = Must(Search(device, {}));
    kept_default += WinnerOf(result) == 0 ? 1 : 0;
    mean_ratio += result.kept(0).time_us() / ChoiceOf(result).library_default->time_us() / 40;
  }
  EXPECT_GE(kept_default, 36);
  EXPECT_NEAR(mean_ratio, 1, 0.002);
}

TEST(Search, CutShortItHasTriedThePromisingFirst) {
  Scripted device;
  for (int i = 7; i < 200; i += 20) device.Set(i, 100);
  device.Set(47, 100, "runtime_compiled: true");
  const v1::TuningResult result = Must(Search(device, Proto<v1::SearchOptions>("budget_s: 0.036")));
  EXPECT_TRUE(result.coverage().cut_short());
  ASSERT_GT(device.tried.size(), 46);
  EXPECT_LT(result.coverage().measured(), 200);
  EXPECT_EQ(device.tried[39], 39);
  for (int i = 40; i < 47; ++i) EXPECT_EQ(device.tried[i] % 20, 7);
  EXPECT_THAT(device.tried, Not(Contains(47)));
}

TEST(Search, ACompiledCandidateRunsOnceItIsBuiltAndHoldsUpNoOther) {
  Scripted device;
  device.Set(5, 150, "runtime_compiled: true");
  device.Set(47, 100, "runtime_compiled: true");
  device.built_after_tries = 90;
  EXPECT_EQ(WinnerOf(Must(Search(device, {}))), 47);
  const auto first = std::ranges::find(device.tried, 5);
  // It joins the next batch.
  EXPECT_NEAR(first - device.tried.begin(), 93, 3);
  EXPECT_EQ(*std::next(first), 47);
}

TEST(Search, ACompiledDefaultIsWaitedFor) {
  Scripted device;
  device.Set(0, 150, "runtime_compiled: true");
  Must(Search(device, {}));
  EXPECT_EQ(device.tried[0], 0);
}

// 1,040 candidates with 0.5% noise. The default takes 100 us, number 500 takes 95, and the rest 100
// to 160.
int SeedsThatFindTheBest(double step, int step_after) {
  const auto draw = [](std::mt19937_64& random) {
    std::vector<double> times_us(1040);
    for (double& time_us : times_us) time_us = std::uniform_real_distribution(100.0, 160.0)(random);
    return times_us;
  };
  int found = 0;
  for (int seed = 0; seed < 20; ++seed) {
    bench::Simulation device({"", draw, 0.005, 0, 0, 0, step, step_after, kSuggestions, true},
                             seed);
    device.times_us()[0] = 100;
    device.times_us()[500] = 95;
    found += WinnerOf(Must(Search(device, {}))) == 500 ? 1 : 0;
  }
  return found;
}

TEST(Search, AClockThatSagsDoesNotHandTheWinToTheDefault) {
  for (const double sag : {0.07, 0.1, 0.15, 0.2, 0.25, 0.3}) {
    EXPECT_GE(SeedsThatFindTheBest(sag, 40), 19) << sag;
  }
}

// Doubling and halving are a neighbour that comes, and one that goes.
TEST(Search, NoStepDecidesTheWinnerWheneverItComes) {
  for (const double step : {-0.5, -0.2, 0.2, 1.0}) {
    for (const int after : {1, 300, 700, 1039}) {
      EXPECT_GE(SeedsThatFindTheBest(step, after), 19) << step << " after " << after;
    }
  }
}

// From some run on, the device is slower by half.
class SlowsDown : public Scripted {
 public:
  explicit SlowsDown(int after_calls) : after_calls_(after_calls) {}

  absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) override {
    Outcome outcome = Must(Scripted::Measure(candidate, runs));
    if (++calls > after_calls_) {
      for (double& sample_us : outcome.samples_us) sample_us *= 1.5;
    }
    return outcome;
  }

  int calls = 0;

 private:
  int after_calls_;
};

TEST(Search, AStepDuringTheRaceOrTheLastSamplesLeavesTheGainAsItIs) {
  const auto gain_and_calls = [](int after_calls) {
    SlowsDown device(after_calls);
    device.Set(60, 100);
    device.Set(80, 104);
    const v1::TuningResult result = Must(Search(device, {}));
    const Choice choice = ChoiceOf(result);
    EXPECT_EQ(WinnerOf(result), 60) << after_calls;
    return std::pair(choice.library_default->time_us() / choice.winner->time_us(), device.calls);
  };
  const int calls = gain_and_calls(INT32_MAX).second;
  for (int after = calls - 10; after > calls / 4; after -= 23) {
    EXPECT_NEAR(gain_and_calls(after).first, 1.5, 0.05) << after;
  }
}

// Only the default feels the load that begins halfway through the last samples.
class DefaultSlowsDown : public Scripted {
 public:
  absl::StatusOr<Outcome> Measure(const v1::Candidate& candidate, int runs) override {
    Outcome outcome = Must(Scripted::Measure(candidate, runs));
    if (IndexOf(candidate) == 0 && settling && ++fresh_samples > slow_after)
      outcome.samples_us[0] *= 1.5;
    return outcome;
  }

  bool settling = false;
  int fresh_samples = 0;
  int slow_after = INT32_MAX;
};

TEST(Search, AFarSlowerDefaultIsTimedWellAndAGainThatMovesIsNoisy) {
  for (const bool moves : {false, true}) {
    DefaultSlowsDown device;
    device.Set(60, 50);
    if (moves) device.slow_after = 50;
    const v1::TuningResult result = Must(Search(device, {}, [&](const v1::Progress& progress) {
      device.settling = progress.phase() == v1::Progress::SETTLING;
    }));
    EXPECT_GE(ChoiceOf(result).library_default->samples(), 20);
    EXPECT_EQ(result.coverage().noisy(), moves);
  }
}

TEST(Search, ABudgetHoldsToAFifthOrOneRun) {
  for (const double time_us : {100.0, 1e4, 2e5, 9e5}) {
    Scripted device;
    for (int i = 0; i < 200; ++i) {
      device.Set(i, time_us * (1 + i % 7 / 100.0),
                 absl::StrCat("algorithm { workspace_size { value: ", (200 - i) << 10, " } }"));
    }
    const v1::TuningResult result = Must(Search(device, Proto<v1::SearchOptions>("budget_s: 3")));
    EXPECT_NE(WinnerOf(result), -1);
    EXPECT_LE(device.ElapsedSeconds(), 3 + std::max(0.6, 1.1 * time_us / 1e6)) << time_us;
  }
}

TEST(Search, TheFirstPickIsTimedThoughTheConstraintsBarIt) {
  Scripted device;
  device.Set(0, 100, "reduced_precision: true");
  const v1::TuningResult result = Must(Search(device, {}));
  const Choice choice = ChoiceOf(result);
  EXPECT_EQ(IndexOf(choice.first_pick->candidate()), 0);
  EXPECT_NEAR(choice.first_pick->time_us(), 100, 5);
  EXPECT_EQ(IndexOf(choice.library_default->candidate()), 1);
}

TEST(Search, AConfirmationChecksTheEarlierLeadersAndSweepsNothing) {
  Scripted first;
  first.Set(123, 100);
  const v1::TuningResult earlier = Must(Search(first, {}));
  Scripted second;
  second.Set(123, 100);
  second.candidates().resize(kSuggestions);
  const v1::TuningResult result = Must(Confirm(second, earlier, {}));
  EXPECT_EQ(WinnerOf(result), 123);
  EXPECT_THAT(second.passed, Contains(123));
  EXPECT_LT(second.tried.size(), 70);
  EXPECT_EQ(result.coverage().found(), 200);
}

v1::SearchOptions Hinting(Scripted& device, const std::vector<int>& indexes,
                          const std::string& options = "") {
  auto hinting = Proto<v1::SearchOptions>(options);
  for (const int index : indexes) *hinting.add_hints() = device.candidates()[index].algorithm();
  return hinting;
}

TEST(Search, HintsComeRightAfterTheDefault) {
  Scripted device;
  const v1::TuningResult result = Must(Search(device, Hinting(device, {30, 123})));
  EXPECT_THAT(absl::MakeSpan(device.tried).first(4), ElementsAre(0, 30, 123, 1));
  EXPECT_EQ(result.coverage().measured(), 200);
  EXPECT_EQ(device.tried.size(), 200);
}

TEST(Search, AShortRaceChecksItsHintsAndPassesOverTheRest) {
  Scripted device;
  device.Set(0, 150, "reduced_precision: true");
  device.Set(123, 100);
  device.Set(130, 10);
  device.wrong = {130};
  const v1::SearchOptions options = Hinting(device, {123, 130}, "short_race: true");
  std::erase_if(device.candidates(), [](const v1::Candidate& candidate) {
    const int index = IndexOf(candidate);
    return !candidate.has_heuristic_rank() && index != 123 && index != 130;
  });
  const v1::TuningResult result = Must(Search(device, options));
  // Number 3 is an early suggestion of a hinted engine.
  EXPECT_THAT(device.tried, ElementsAre(0, 1, 123, 130, 3));
  EXPECT_EQ(WinnerOf(result), 123);
  EXPECT_EQ(IndexOf(ChoiceOf(result).library_default->candidate()), 1);
  EXPECT_TRUE(result.coverage().short_race());
}

TEST(Search, TheSmallestBudgetStillGivesACheckedAnswer) {
  Scripted device;
  EXPECT_EQ(WinnerOf(Must(Search(device, Proto<v1::SearchOptions>("budget_s: 1e-9")))), 0);
}

TEST(Search, TheSmallestBudgetNeverReportsTheTimeOfAFirstRun) {
  Scripted device;
  EXPECT_GT(Must(Search(device, Proto<v1::SearchOptions>("budget_s: 1e-9"))).kept(0).samples(), 1);
}

TEST(Search, TheSmallestBudgetGoesOnUntilThereIsAnAnswerWithFullPrecision) {
  Scripted device;
  device.Set(0, 100, "reduced_precision: true");
  EXPECT_EQ(WinnerOf(Must(Search(device, Proto<v1::SearchOptions>("budget_s: 1e-9")))), 1);
}

// Notes the size of each batch, and may act as a device with a power cap.
class Batched : public bench::Simulation {
 public:
  explicit Batched(int count)
      : Simulation({"", [count](auto&) { return std::vector<double>(count, 150); }, 0.002, 0, 0},
                   1) {}

  absl::StatusOr<Listing> List(double wait_s) override {
    Listing listing = Must(Simulation::List(wait_s));
    listing.little_to_gain = little_to_gain;
    return listing;
  }
  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override {
    ++calls;
    std::vector<Outcome> outcomes = Must(Simulation::Time(batch, pattern));
    if (const int index = IndexOf(*batch[0].candidate); pattern == wire::SUSTAINED) {
      sustained.insert(index);
      for (double& sample_us : outcomes[0].samples_us)
        sample_us *= throttled.contains(index) ? 1.2 : 1;
    }
    for (Outcome& outcome : outcomes) {
      for (double& sample_us : outcome.samples_us)
        sample_us *= pattern == wire::SINGLE ? 1 : burst_factor;
    }
    return outcomes;
  }
  bool HasPowerCap() const override { return true; }

  bool little_to_gain = false;
  double burst_factor = 1;
  std::set<int> throttled;
  std::set<int> sustained;
  int calls = 0;
};

TEST(Search, ALargeSweepGoesInBatchesAndKeepsItsWinnersThroughRetirement) {
  Batched device(20'000);
  for (int i = 0; i < 20'000; ++i) device.times_us()[i] += i % 1000 / 10.0;
  device.times_us()[50] = 100;
  // It is slower than thousands, but the best that needs no workspace.
  for (v1::Candidate& candidate : device.candidates())
    candidate.mutable_algorithm()->mutable_workspace_size()->set_value(
        IndexOf(candidate) == 900 ? 0 : 1);
  const v1::TuningResult result = Must(Search(device, {}));
  EXPECT_EQ(result.coverage().measured(), 20'000);
  EXPECT_EQ(WinnerOf(result), 50);
  EXPECT_EQ(WinnerOf(result, "max_workspace_bytes: 0"), 900);
  EXPECT_LT(device.calls, 20'000 / 8);
}

// A burst pays for writing its output back, which a single launch leaves in the cache.
TEST(Search, ARunnerThatWasOnlyScreenedDoesNotOutrankTheRace) {
  Batched device(2000);
  device.burst_factor = 1.5;
  for (int i = 0; i < 2000; ++i) device.times_us()[i] += i / 100.0;
  device.times_us()[60] = 140;
  EXPECT_EQ(WinnerOf(Must(Search(device, {}))), 60);
}

TEST(Search, AProblemWithLittleToGainIsLeftOnceNothingIsGained) {
  const auto coverage = [](const char* options) {
    Batched device(3000);
    device.little_to_gain = true;
    return Must(Search(device, Proto<v1::SearchOptions>(options))).coverage();
  };
  const v1::Coverage early = coverage("");
  EXPECT_TRUE(early.stopped_early());
  EXPECT_FALSE(early.cut_short());
  EXPECT_NEAR(early.measured(), 512, 64);
  EXPECT_EQ(coverage("budget_s: 61").measured(), 3000);
}

TEST(Search, AWinnerThatMeetsThePowerCapGivesWayToOneThatDoesNot) {
  for (const bool throttles : {false, true}) {
    Batched device(200);
    device.times_us()[60] = 100;
    device.times_us()[80] = 104;
    if (throttles) device.throttled = {60};
    const v1::TuningResult result = Must(Search(device, {}));
    EXPECT_EQ(WinnerOf(result), throttles ? 80 : 60);
    EXPECT_NEAR(ChoiceOf(result).library_default->time_us(), 150, 1);
    EXPECT_EQ(device.sustained, throttles ? std::set({0, 60, 80}) : std::set({0, 60}));
  }
}

TEST(Search, ReplayOfARecordingFindsTheSameWinner) {
  Scripted device;
  device.Set(60, 10);
  device.Set(123, 100);
  device.wrong = {60};
  v1::Recording recording;
  Recorder recorder(device, recording);
  ASSERT_EQ(WinnerOf(Must(Search(recorder, {}))), 123);
  EXPECT_EQ(recording.entries(123).samples_us_size(), device.samples[123]);
  Replayer replayer(recording, 7);
  EXPECT_EQ(WinnerOf(Must(Search(replayer, {}))), 123);
}

}  // namespace
}  // namespace autotune
