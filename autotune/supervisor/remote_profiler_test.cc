// Real worker processes, with candidates that misbehave.
#include "autotune/search/search.h"
#include "autotune/supervisor/remote_device.h"
#include "tests/support/testing.h"

namespace autotune {
namespace {

v1::TuningResult SearchAmong(Command behaviours, double budget_s = 60,
                             const char* shape = "m=8 n=8 k=8") {
  behaviours.insert(behaviours.begin(), SiblingProgram("faulty_worker"));
  const auto device = Must(RemoteDevice::Open({"faulty", behaviours, true, absl::Seconds(3)}));
  v1::SearchOptions options;
  options.set_budget_s(budget_s);
  v1::TuningResult result;
  Must(device->Profile({ProblemOf(shape), v1::EFFORT_FULL, budget_s}, [&](Profiler& profiler) {
    result = Must(Search(profiler, options));
    return absl::OkStatus();
  }));
  return result;
}

struct Misbehaviour {
  const char* name;
  v1::Failure::Kind kind;
  const char* reason;
};

class OneBadCandidate : public ::testing::TestWithParam<Misbehaviour> {};
INSTANTIATE_TEST_SUITE_P(
    Worker, OneBadCandidate,
    ::testing::Values(Misbehaviour{"crash", v1::Failure::CRASHED, "signal 6"},
                      Misbehaviour{"hang", v1::Failure::HUNG, "no reply"},
                      Misbehaviour{"fault", v1::Failure::DEVICE_FAULT, "illegal address"},
                      Misbehaviour{"greedy", v1::Failure::OUT_OF_MEMORY, "cannot allocate"},
                      Misbehaviour{"refuse", v1::Failure::REFUSED, "launch failed"},
                      Misbehaviour{"wrong", v1::Failure::WRONG_RESULT, "wrong"},
                      Misbehaviour{"overrun", v1::Failure::OUT_OF_BOUNDS, "offset -1"}),
    [](const auto& test) { return test.param.name; });

TEST_P(OneBadCandidate, CostsOnlyItself) {
  const v1::TuningResult result = SearchAmong({"ok", GetParam().name, "ok"});
  ASSERT_EQ(result.failures_size(), 1);
  EXPECT_EQ(result.failures(0).algorithm().algo_id(), 1);
  EXPECT_EQ(result.failures(0).kind(), GetParam().kind);
  EXPECT_THAT(result.failures(0).reason(), HasSubstr(GetParam().reason));
  EXPECT_EQ(result.coverage().measured(), 2);
  EXPECT_EQ(result.kept(0).candidate().algorithm().algo_id(), 2);
}

TEST_P(OneBadCandidate, IsBlamedAloneInABatch) {
  const auto device =
      Must(RemoteDevice::Open({"faulty",
                               {SiblingProgram("faulty_worker"), "ok", GetParam().name, "ok"},
                               true,
                               absl::Seconds(1)}));
  Must(device->Profile({ProblemOf("m=8 n=8 k=8"), v1::EFFORT_FULL, 1}, [&](Profiler& profiler) {
    std::vector<v1::Candidate> all;
    while (all.size() < 3)
      std::ranges::move(Must(profiler.List(1)).candidates, std::back_inserter(all));
    const auto outcomes =
        Must(profiler.Time({{&all[0], 0}, {&all[1], 0}, {&all[2], 0}}, wire::SINGLE));
    EXPECT_THAT(outcomes[0].samples_us, ElementsAre(100));
    EXPECT_THAT(outcomes[2].samples_us, ElementsAre(80));
    const Outcome bad = outcomes[1].failure ? outcomes[1] : Must(profiler.Check(all[1]));
    EXPECT_EQ(bad.failure.value_or(v1::Failure()).kind(), GetParam().kind);
    if (GetParam().kind == v1::Failure::HUNG) {
      EXPECT_GT(profiler.LostSeconds(), 1);
    }
    return absl::OkStatus();
  }));
}

TEST(Worker, AKernelThatMayStillBeAtWorkIsStoppedAsSlowAndNotAsHung) {
  const v1::TuningResult result = SearchAmong({"ok", "hang"}, 60, "m=128 n=128 k=256");
  ASSERT_EQ(result.failures_size(), 1);
  EXPECT_EQ(result.failures(0).kind(), v1::Failure::TOO_SLOW);
}

TEST(Worker, AListerThatDiesLeavesWhatItFound) {
  const v1::TuningResult result = SearchAmong({"ok", "ok", "unlistable"});
  EXPECT_EQ(result.coverage().found(), 2);
  EXPECT_TRUE(result.coverage().listing_incomplete());
}

TEST(Worker, PlansAreCompiledApartFromTheThreadThatMeasures) {
  const v1::TuningResult result = SearchAmong({"ok", "compiles-aside", "compiles-aside"});
  EXPECT_THAT(result.failures(), IsEmpty());
  EXPECT_EQ(result.kept(0).candidate().algorithm().algo_id(), 2);
}

TEST(Worker, ACompilerThatCrashesCostsOnlyItsOwnCandidate) {
  const v1::TuningResult result =
      SearchAmong({"ok", "ok", "compiles", "compiles-and-crashes", "compiles"});
  ASSERT_EQ(result.failures_size(), 1);
  EXPECT_EQ(result.failures(0).algorithm().algo_id(), 3);
  EXPECT_EQ(result.coverage().measured(), 4);
}

TEST(Worker, ACrashBesideACompilationIsBlamedOnTheCandidateThatRan) {
  const v1::TuningResult result = SearchAmong({"compiles-aside", "crash", "ok", "compiles-aside"});
  ASSERT_EQ(result.failures_size(), 1);
  EXPECT_EQ(result.failures(0).algorithm().algo_id(), 1);
  EXPECT_EQ(result.coverage().measured(), 3);
}

TEST(Worker, ACompilationThatOutlastsTheBudgetIsLeftBehind) {
  const v1::TuningResult result = SearchAmong({"ok", "compiles-for-ever"}, 1);
  EXPECT_THAT(result.failures(), IsEmpty());
  EXPECT_TRUE(result.coverage().cut_short());
}

TEST(Worker, ABusyDeviceIsWaitedFor) {
  const v1::TuningResult result = SearchAmong({"busy-at-first"});
  EXPECT_FALSE(result.coverage().noisy());
  EXPECT_NEAR(result.kept(0).time_us(), 100, 1e-6);
}

TEST(Worker, ADeviceThatStaysBusyMakesTheResultNoisy) {
  EXPECT_TRUE(SearchAmong({"always-busy"}, 0.2).coverage().noisy());
}

TEST(Worker, AMissingProgramIsNamed) {
  EXPECT_TRUE(Fails(RemoteDevice::Open({"gone", {"/nonexistent/worker"}}), Code::kUnavailable,
                    "/nonexistent/worker"));
}

}  // namespace
}  // namespace autotune
