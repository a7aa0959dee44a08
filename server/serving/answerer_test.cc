#include "server/serving/answerer.h"

#include <future>

#include "bench/made_up.h"
#include "server/serving/answer_cache.h"
#include "tests/support/rig.h"

namespace autotune {
namespace {

std::string MatmulOf(int m) {
  return absl::StrCat("problems { name: 'p", m, "' row_major_matmul { m: ", m, " n: 8 k: 8 } }");
}

class AnswererTest : public ::testing::Test, protected Rig {
 protected:
  AnswererTest() : Rig({"faulty_worker", "fine", "fine", "wrong"}) {}
};

TEST_F(AnswererTest, TuneSendsWhatIsKnownBeforeWhatItMeasures) {
  StartDevices(local_queue);
  TuneOne(MatmulOf(2));
  const auto answers = Tune(Proto<v1::TuneRequest>(MatmulOf(1) + MatmulOf(2) + MatmulOf(0)));
  ASSERT_EQ(answers.size(), 3);
  EXPECT_EQ(answers[0].first, 1);
  EXPECT_EQ(answers[0].second.source(), v1::SOURCE_STORED);
  EXPECT_THAT(answers[1].second.error(), HasSubstr("m=0"));
  EXPECT_EQ(answers[2].second.source(), v1::SOURCE_MEASURED);
  EXPECT_EQ(answers[2].second.algorithm().algo_id(), 1);
  EXPECT_EQ(monitor.Counts().tunings(), 2);
}

v1::TuneRequest ManyMatmuls(int count) {
  std::string text;
  for (int m = 1; m <= count; ++m) text += MatmulOf(m);
  return Proto<v1::TuneRequest>(text);
}

TEST_F(AnswererTest, ACallerThatHasGoneLeavesNoJobAndHoldsNoMemory) {
  TestCaller waiting;
  auto stream = Must(answerer.Tune(ManyMatmuls(30).SerializeAsString(), waiting.caller));
  waiting.RunUntilIdle(*stream);
  EXPECT_EQ(scheduler.List(1).total(), 30);
  EXPECT_GT(waiting.budget.used_bytes(), 0);
  stream.reset();
  EXPECT_EQ(scheduler.List(1).total(), 0);
  EXPECT_EQ(waiting.budget.used_bytes(), 0);
}

TEST_F(AnswererTest, WithNoMemoryToSpareACallOpensAFewProblemsAtATime) {
  TestCaller waiting(0);
  const auto stream = Must(answerer.Tune(ManyMatmuls(30).SerializeAsString(), waiting.caller));
  waiting.RunUntilIdle(*stream);
  EXPECT_EQ(scheduler.List(1).total(), 2);
}

TEST_F(AnswererTest, ProblemsThatWerePutOffAreAnsweredAndCountedOnce) {
  StartDevices(local_queue);
  TuneOne(MatmulOf(12));
  call_memory_bytes = 0;
  const auto answers = Tune(ManyMatmuls(12));
  EXPECT_EQ(answers.at(0).first, 11);
  const std::map<int, v1::Answer> by_index(answers.begin(), answers.end());
  ASSERT_EQ(by_index.size(), 12);
  for (const auto& [index, answer] : by_index) {
    EXPECT_EQ(answer.name(), absl::StrCat("p", index + 1));
    EXPECT_TRUE(answer.has_algorithm());
  }
  EXPECT_EQ(monitor.Counts().hits() + monitor.Counts().misses(), 13);
}

TEST_F(AnswererTest, ATuningPlanThatDoesNotFitIsRefusedAtOnce) {
  v1::TuneRequest request = ManyMatmuls(30);
  request.set_together(true);
  TestCaller waiting(0);
  EXPECT_TRUE(Fails(answerer.Tune(request.SerializeAsString(), waiting.caller),
                    Code::kResourceExhausted, "try again"));
  EXPECT_EQ(scheduler.List(1).total(), 0);
}

TEST_F(AnswererTest, ABuildKeepsAMissThatOthersHaveSinceTuned) {
  StartDevices(local_queue);
  LookupOne(MatmulOf(1) + "build_id: 'early'");
  EXPECT_EQ(TuneOne(MatmulOf(1) + "build_id: 'late'").source(), v1::SOURCE_MEASURED);
  EXPECT_EQ(TuneOne(MatmulOf(1) + "build_id: 'late'").source(), v1::SOURCE_STORED);
  EXPECT_THAT(TuneOne(MatmulOf(1) + "build_id: 'early'").error(), HasSubstr("has been told"));
}

TEST_F(AnswererTest, AFamilysMembersFollowTheProblemsInTuneAndInLookup) {
  StartDevices(local_queue);
  const std::string request = MatmulOf(7) + R"(families {
      problem { name: "f" row_major_matmul { n: 8 k: 8 } } sizes { key: "m" value: "1..6" } })";
  const auto tuned = Tune(Proto<v1::TuneRequest>(request + " leave_short_races: true"));
  const std::map<int, v1::Answer> answers(tuned.begin(), tuned.end());
  ASSERT_EQ(answers.size(), 7);
  EXPECT_EQ(answers.at(3).name(), "f m=3");
  EXPECT_TRUE(answers.at(3).coverage().short_race());

  const std::string bytes = Proto<v1::LookupRequest>(request).SerializeAsString();
  AnswerCache cache(answerer, *store, monitor);
  v1::LookupResponse found;
  ASSERT_TRUE(found.ParseFromString(Must(cache.Lookup(Must(EncodedLookup::Split(bytes))))));
  ASSERT_EQ(found.answers_size(), 7);
  EXPECT_EQ(found.answers(3).id(), answers.at(3).id());
}

TEST(Answerer, AGuessWhoseWorkerDoesNotStartIsNotFrozen) {
  const TempFolder folder;
  const std::string link = folder / "worker";
  std::filesystem::create_symlink(SiblingProgram("faulty_worker"), link);
  Rig rig;
  rig.devices.Add(Must(RemoteDevice::Open({"cpu", {link, "fine"}})));
  const std::string request = MatmulOf(1) + "build_id: 'b' heuristic: true";
  std::filesystem::rename(link, folder / "away");
  EXPECT_THAT(rig.LookupOne(request).error(), HasSubstr("unhealthy"));
  std::filesystem::rename(folder / "away", link);
  EXPECT_TRUE(Eventually([&] { return rig.LookupOne(request).has_algorithm(); }));
}

TEST(Answerer, OnlyTheLackOfADeviceLeavesAJobQueued) {
  for (const bool cancelled : {false, true}) {
    // Its link is never up, so nothing connects to the URL.
    Rig rig({}, "postgresql://unused");
    const v1::Device device = MadeUpResult(1).result().device();
    rig.fleet.SetKnownDevices({device});
    rig.fleet.SetClusterDevices({device});
    auto answer = std::async(std::launch::async, [&] { return rig.TuneOne(MatmulOf(1)); });
    ASSERT_TRUE(Eventually([&] { return rig.scheduler.Lengths().waiting == 1; }));
    rig.fleet.SetClusterDevices({});
    if (cancelled) {
      v1::CancelRequest request;
      request.add_ids(rig.scheduler.List(1).jobs(0).id());
      rig.scheduler.Cancel(request);
    } else {
      rig.scheduler.FailStranded(std::bind_front(&Fleet::CanMeasure, &rig.fleet));
    }
    EXPECT_EQ(answer.get().queued(), !cancelled);
    EXPECT_EQ(rig.scheduler.Lengths().background, cancelled ? 0 : 1);
  }
}

}  // namespace
}  // namespace autotune
