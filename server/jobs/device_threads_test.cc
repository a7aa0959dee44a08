#include "server/jobs/device_threads.h"

#include "tests/support/rig.h"

namespace autotune {
namespace {

const char* const kSmallMatmul = "problems { row_major_matmul { m: 8 n: 8 k: 8 } }";

// The daemon's own queue, which says that each job has had earlier holders.
class WatchedQueue : public LocalQueue {
 public:
  using LocalQueue::LocalQueue;

  std::optional<StartedJob> Start(const std::string& name, const std::vector<v1::Device>& devices,
                                  Takes takes) override {
    std::optional<StartedJob> started = LocalQueue::Start(name, devices, takes);
    if (started) started->attempt = attempt;
    return started;
  }
  void PutBack(const StartedJob& started) override {
    LocalQueue::PutBack(started);
    ++put_back;
  }

  std::atomic<int64_t> attempt = 1;
  std::atomic<int> put_back = 0;
};

class DeviceThreadTest : public ::testing::Test {
 protected:
  DeviceThreadTest() {
    std::filesystem::create_symlink(SiblingProgram("faulty_worker"), worker);
    rig.devices.Add(Must(RemoteDevice::Open({"cpu", {worker, "fine"}})));
    rig.StartDevices(queue);
  }
  void TearDown() override {
    rig.scheduler.Stop();
    rig.threads.reset();
  }

  Rig rig;
  const std::string worker = rig.folder / "worker";
  WatchedQueue queue{rig.scheduler};
};

TEST_F(DeviceThreadTest, AJobThatHasOutlivedFiveDaemonsIsNotRun) {
  queue.attempt = 6;
  EXPECT_THAT(rig.TuneOne(kSmallMatmul).error(), HasSubstr("5 daemons died"));
  EXPECT_EQ(rig.monitor.Counts().tunings(), 0);
  queue.attempt = 5;
  EXPECT_TRUE(rig.TuneOne(kSmallMatmul).has_algorithm());
}

TEST_F(DeviceThreadTest, AJobWaitsInTheQueueUntilItsWorkerStartsAgain) {
  std::filesystem::rename(worker, rig.folder / "away");
  EXPECT_TRUE(rig.LookupOne(absl::StrCat(kSmallMatmul, "queue: true")).queued());
  ASSERT_TRUE(Eventually([&] { return queue.put_back == 1; }));
  EXPECT_EQ(queue.Lengths().background, 1);
  std::filesystem::rename(rig.folder / "away", worker);
  EXPECT_TRUE(Eventually([&] { return rig.LookupOne(kSmallMatmul).has_algorithm(); }));
  EXPECT_EQ(queue.put_back, 1);
}

}  // namespace
}  // namespace autotune
