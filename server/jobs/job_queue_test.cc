// One suite for both forms of the queue.
#include "bench/made_up.h"
#include "server/jobs/cluster_queue.h"
#include "storage/committer.h"
#include "tests/support/database.h"

namespace autotune {
namespace {

class EachQueue : public WithAndWithoutCluster {
 protected:
  // Made-up problems take turns between the libraries.
  static v1::Record RecordFor(int index) { return MadeUpResult(2 * index, 1); }

  static v1::Job JobFor(int index) {
    v1::Job job = JobOf(Must(ScopedProblemOf(RecordFor(index).result())), {});
    job.mutable_problem()->set_name(absl::StrCat(index));
    return job;
  }

  // What the cluster's thread does all the time.
  void KeepInStep() {
    if (!GetParam()) return;
    Must(shared.Publish(*connection, 100));
    Must(shared.RenewLeases(*connection));
    Must(shared.Follow(*connection));
  }

  void Submit(int index, Mailbox* mailbox) {
    Must(scheduler.Submit(JobFor(index), mailbox, index));
    KeepInStep();
  }

  std::optional<StartedJob> Start() {
    return queue.Start("gpu", {JobFor(0).device()}, Takes::kAll);
  }

  void Finish(const StartedJob& started) {
    const v1::Record record = RecordFor(std::stoi(started.job.problem().name()));
    queue.Finish(started, Tuned{Must(Committer(*store, link).Commit(record)).result()});
    KeepInStep();
  }

  std::vector<std::string> RunAll() {
    std::vector<std::string> ran;
    while (const std::optional<StartedJob> started = Start()) {
      ran.push_back(started->job.problem().name());
      Finish(*started);
    }
    return ran;
  }

  // The one outcome that has been posted there.
  static absl::Status OutcomeIn(Mailbox& mailbox) {
    const std::vector<Mailbox::Event> events = mailbox.Take();
    if (events.size() != 1) return absl::UnknownError(absl::StrCat(events.size(), " events"));
    return Must(*std::get<Mailbox::Finish>(events[0].what)).result.status();
  }

  int64_t CancelFirst() {
    v1::CancelRequest request;
    request.add_ids(queue.List(1).jobs(0).id());
    return Must(queue.Cancel(request));
  }

  Mailbox first;
  Mailbox second;
  Scheduler scheduler{100, GetParam()};
  LocalQueue local{scheduler};
  ClusterQueue shared{scheduler, link, *store};
  JobQueue& queue = GetParam() ? static_cast<JobQueue&>(shared) : local;
};
INSTANTIATE_TEST_SUITE_P(Form, EachQueue, ::testing::Bool(), WithAndWithoutCluster::Name);

TEST_P(EachQueue, TwoCallersShareOneJob) {
  Submit(1, &first);
  Submit(1, &second);
  EXPECT_EQ(queue.Lengths().waiting, 1);
  EXPECT_THAT(RunAll(), ElementsAre("1"));
  EXPECT_EQ(OutcomeIn(first), absl::OkStatus());
  EXPECT_EQ(OutcomeIn(second), absl::OkStatus());
  EXPECT_EQ(queue.List(10).total(), 0);
}

TEST_P(EachQueue, CallersTakeTurnsAheadOfBackgroundWork) {
  Submit(9, nullptr);
  for (const int index : {1, 2, 3}) Submit(index, &first);
  for (const int index : {5, 6}) Submit(index, &second);
  EXPECT_EQ(queue.Lengths().background, 1);
  EXPECT_THAT(RunAll(), ElementsAre("1", "5", "2", "6", "3", "9"));
}

TEST_P(EachQueue, AReservedDeviceTakesOnlyTheJobsThatACallerWaitsFor) {
  Submit(9, nullptr);
  Submit(1, &first);
  const auto start = [&] { return queue.Start("gpu", {JobFor(0).device()}, Takes::kWaitedFor); };
  Finish(Must(start()));
  EXPECT_FALSE(start());
  EXPECT_THAT(RunAll(), ElementsAre("9"));
}

TEST_P(EachQueue, ALateCallerTakesTurnsWithWhatIsLeft) {
  for (const int index : {1, 2, 3, 4}) Must(scheduler.Submit(JobFor(index), &first, index));
  Submit(9, nullptr);
  for (int i = 0; i < 2; ++i) Finish(Must(Start()));
  for (const int index : {5, 9}) Submit(index, &second);
  EXPECT_THAT(RunAll(), ElementsAre("3", "5", "4", "9"));
}

TEST_P(EachQueue, AJobGoesOnlyToADeviceWithItsLibraryVersion) {
  Submit(1, nullptr);
  v1::Device other = JobFor(0).device();
  other.mutable_libraries(0)->set_version("1.2.3");
  EXPECT_FALSE(queue.Start("other", {other}, Takes::kAll));
  EXPECT_THAT(RunAll(), ElementsAre("1"));
}

TEST_P(EachQueue, AJobThatIsPutBackIsStartedAgain) {
  Submit(1, &first);
  const StartedJob started = Must(Start());
  EXPECT_FALSE(Start());
  queue.PutBack(started);
  KeepInStep();
  EXPECT_THAT(RunAll(), ElementsAre("1"));
  EXPECT_EQ(OutcomeIn(first), absl::OkStatus());
}

TEST_P(EachQueue, ACallerThatLeavesTakesOnlyItsOwnJobsAlong) {
  Submit(1, &first);
  Submit(2, &first);
  Submit(2, &second);
  scheduler.Leave(&first);
  KeepInStep();
  EXPECT_THAT(RunAll(), ElementsAre("2"));
}

TEST_P(EachQueue, CancellingARunningJobStopsItAndTellsItsCaller) {
  Submit(1, &first);
  const StartedJob started = Must(Start());
  EXPECT_EQ(CancelFirst(), 1);
  KeepInStep();
  EXPECT_TRUE(scheduler.IsCancelled(KeyOf(started.job)));
  EXPECT_EQ(OutcomeIn(first), JobCancelled());
}

TEST_P(EachQueue, ACancelledJobDoesNotFailALaterCaller) {
  Submit(1, &first);
  CancelFirst();
  scheduler.Leave(&first);
  Submit(1, &second);
  EXPECT_THAT(RunAll(), ElementsAre("1"));
  EXPECT_EQ(OutcomeIn(second), absl::OkStatus());
}

}  // namespace
}  // namespace autotune
