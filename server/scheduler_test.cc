#include "server/scheduler.h"

#include <semaphore>

#include "tests/support/testing.h"

namespace autotune {
namespace {

// One device, whose jobs end when the test lets them.
class SchedulerTest : public ::testing::Test {
 protected:
  ~SchedulerTest() override { may_finish.release(100); }

  absl::Status Submit(const std::string& name, Mailbox* mailbox, const std::string& search = "") {
    return scheduler.Submit({ProblemOf("m=1 n=1 k=1"), {{name}}}, Proto<v1::SearchOptions>(search),
                            mailbox, 0);
  }
  void Occupy(const std::string& name, const std::string& search = "") {
    Must(Submit(name, nullptr, search));
    started.acquire();
  }
  static absl::StatusOr<Tuned> Outcome(Mailbox& mailbox) {
    return *std::get<Mailbox::Finish>(mailbox.Take(absl::Minutes(1)).at(0).what);
  }
  // Lets the running job end, and `count` more start.
  void Step(int count) {
    for (int i = 0; i < count; ++i) {
      may_finish.release();
      started.acquire();
    }
  }

  std::vector<std::string> ran;
  std::counting_semaphore<> started{0};
  std::counting_semaphore<> may_finish{0};
  Mailbox first;
  Mailbox second;
  Scheduler scheduler{
      {{[](const ResultKey&) { return true; },
        [this](const Question& question, const v1::SearchOptions& search, const ProgressCallback&) {
          ran.push_back(question.scope.key.problem);
          started.release();
          may_finish.acquire();
          v1::TuningResult result;
          result.mutable_coverage()->set_effort(search.effort());
          return Tuned{result};
        }}},
      6};
};

TEST_F(SchedulerTest, CallersShareOneJob) {
  Occupy("a");
  Must(Submit("a", &first));
  Must(Submit("a", &second));
  may_finish.release();
  EXPECT_TRUE(Outcome(first).ok());
  EXPECT_TRUE(Outcome(second).ok());
  EXPECT_THAT(ran, ElementsAre("a"));
}

TEST_F(SchedulerTest, CallersTakeTurnsAheadOfBackgroundWork) {
  Occupy("busy");
  Must(Submit("background", nullptr));
  for (const char* name : {"a1", "a2", "a3"}) Must(Submit(name, &first));
  Must(Submit("b", &second));
  Step(5);
  EXPECT_THAT(ran, ElementsAre("busy", "a1", "b", "a2", "a3", "background"));
}

TEST_F(SchedulerTest, ACallerThatLeavesCancelsOnlyWhatNobodyElseWants) {
  Occupy("busy");
  Must(Submit("its own", &first));
  Must(Submit("shared", &first));
  Must(Submit("shared", &second));
  scheduler.Leave(&first);
  may_finish.release(2);
  EXPECT_TRUE(Outcome(second).ok());
  EXPECT_THAT(ran, ElementsAre("busy", "shared"));
}

TEST_F(SchedulerTest, AFullRequestIsNotAnsweredByARunningQuickSearch) {
  Occupy("a", "effort: EFFORT_QUICK");
  Must(Submit("a", &first));
  may_finish.release(2);
  EXPECT_EQ(Must(Must(Outcome(first)).result).coverage().effort(), v1::EFFORT_FULL);
}

TEST_F(SchedulerTest, TheQueueIsBounded) {
  for (const char* name : {"1", "2", "3", "4", "5", "6", "6"}) Must(Submit(name, nullptr));
  EXPECT_TRUE(Fails(Submit("7", nullptr), Code::kResourceExhausted, "queue is full"));
}

TEST_F(SchedulerTest, StoppingTellsTheCallers) {
  Must(Submit("a", &first));
  scheduler.Stop();
  EXPECT_TRUE(Fails(Outcome(first), Code::kUnavailable, "shutting down"));
}

}  // namespace
}  // namespace autotune
