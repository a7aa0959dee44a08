// The timer against a stand-in for the CUDA runtime, which keeps a log and a clock.
#include "autotune/cuda/gpu_timer.h"

#include <cmath>
#include <set>
#include <thread>

#include "autotune/base/status.h"
#include "autotune/verify/host_device.h"
#include "tests/support/testing.h"

// NOLINTBEGIN(readability-identifier-naming): the runtime's names.
struct CUevent_st {
  double at_us = 0;
};
struct CUgraph_st {
  int launches;
};
struct CUgraphExec_st {
  int launches;
};
// NOLINTEND(readability-identifier-naming)

namespace autotune::cuda {
namespace {

// A job that asks for this much is refused.
constexpr uint64_t kRefusedWorkspace = 13;

struct StandInGpu : verify::HostDevice, Plan {
  StandInGpu() : HostDevice(1 << 20) {}

  absl::Status Wait() override {
    if (gate != nullptr && gate->gate_open == 0) log += "DEADLOCK ";
    gate = nullptr;
    ++waits;
    queued = 0;
    return absl::OkStatus();
  }
  uint64_t WorkspaceBytes() const override { return 0; }
  absl::Status Launch(const Buffers& buffers) override {
    inputs.push_back(buffers.tensors[kLhs]);
    if (captured) {
      ++*captured;
      return capturable ? absl::OkStatus() : absl::InternalError("not while capturing");
    }
    if (gate != nullptr && gate->gate_open != 0) log += "EARLY ";
    if (gate != nullptr && (stalls-- > 0 || ++queued > queue_length)) {
      gate->gate_timed_out = 1;
      now_us += 700;
    }
    if (std::exchange(load_us, 0) > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      now_us += 5000;
    }
    if (buffers.workspace_bytes == kRefusedWorkspace) return absl::InternalError("refused");
    return Queue("run ", kernel_us);
  }
  absl::Status Queue(const char* what, double us) {
    log += what;
    now_us += us;
    return absl::OkStatus();
  }

  std::string log;
  double now_us = 0;
  double kernel_us = 100;
  double load_us = 0;
  double clock_ghz = 2;
  int64_t gap_ns = 0;
  int stalls = 0;
  int waits = 0;
  int queued = 0;
  int queue_length = 1000;
  bool hangs = false;
  bool capturable = true;
  // The launches so far, during a capture.
  std::optional<int> captured;
  std::vector<void*> inputs;
  Signals* gate = nullptr;
};

StandInGpu* gpu = nullptr;

using ::testing::DoubleNear;

class GpuTimerTest : public ::testing::Test {
 protected:
  GpuTimerTest() {
    gpu = &device;
    timer = std::make_unique<GpuTimer>(Must(Stopwatch::Create(device, nullptr, 1024, 1)));
    for (size_t i = 0; i < copies.size(); ++i) copies[i].tensors[kLhs] = &copies[i];
  }

  // The log holds only this call.
  absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Run(const std::vector<Timer::Job>& jobs) {
    device.log.clear();
    device.inputs.clear();
    device.waits = 0;
    conditions.copies = absl::MakeSpan(copies).first(conditions.pattern == wire::SINGLE ? 1 : 4);
    return timer->Time(jobs, conditions);
  }
  Timer::Job Job(int runs, int plan = 0, uint64_t workspace_bytes = 0) {
    return {&device, &notes.at(plan), workspace_bytes, runs};
  }
  // The plan has run before.
  Timing Time(v1::CacheState cache_state, wire::Pattern pattern = wire::SINGLE, int runs = 1) {
    if (notes[0] == nullptr) {
      const int stalls = std::exchange(device.stalls, 0);
      Must(Run({Job(1)}));
      device.stalls = stalls;
    }
    conditions.cache_state = cache_state;
    conditions.pattern = pattern;
    return Must(Must(Run({Job(runs)})).at(0));
  }

  StandInGpu device;
  std::unique_ptr<GpuTimer> timer;
  std::array<Buffers, 4> copies;
  std::array<std::unique_ptr<Timer::Notes>, 3> notes;
  Timer::Conditions conditions{.tensor_bytes = {64}};
};

TEST_F(GpuTimerTest, AColdSampleIsQueuedBehindTheGateAndLeavesOutTheFlush) {
  EXPECT_NEAR(Time(v1::CACHE_COLD).samples_us.at(0), 100, 1e-3);
  EXPECT_EQ(device.log, "gate flush event run event ");
}

TEST_F(GpuTimerTest, AShortKernelIsFlushedBeforeEachOfItsRuns) {
  device.kernel_us = 20;
  EXPECT_NEAR(Time(v1::CACHE_COLD).samples_us.at(0), 20, 1e-3);
  EXPECT_EQ(device.log, "gate flush event run event flush event run event ");
}

TEST_F(GpuTimerTest, AWarmSampleIsABatchAfterAnUntimedRun) {
  device.kernel_us = 50;
  EXPECT_NEAR(Time(v1::CACHE_WARM).samples_us.at(0), 50, 1e-3);
  EXPECT_EQ(device.log, "gate run event run run run run event ");
}

TEST_F(GpuTimerTest, TheFirstLaunchIsNotGatedAndItsLoadingIsNotCounted) {
  device.load_us = 5000;
  EXPECT_NEAR(Must(Must(Run({Job(0)})).at(0)).samples_us.at(0), 100, 1e-3);
  EXPECT_EQ(device.log, "flush event run event gate flush event run event ");
}

TEST_F(GpuTimerTest, ABatchOfShortKernelsIsLoadedAndTimedWithOneWait) {
  conditions.leader_us = device.kernel_us = 10;
  for (const auto& timing : Must(Run({Job(0, 0), Job(0, 1)})))
    EXPECT_THAT(timing->samples_us, ElementsAre(DoubleNear(10, 1e-3)));
  EXPECT_EQ(device.log, "run run gate flush event run event flush event run event ");
  EXPECT_EQ(device.waits, 1);
}

TEST_F(GpuTimerTest, AFailedLaunchCostsOnlyItsOwnJob) {
  Must(Run({Job(1, 0), Job(1, 1), Job(1, 2)}));
  const auto timings = Must(Run({Job(1, 0), Job(1, 1, kRefusedWorkspace), Job(1, 2)}));
  EXPECT_TRUE(Fails(timings[1], Code::kInternal, "refused"));
  EXPECT_THAT(timings[2]->samples_us, ElementsAre(DoubleNear(100, 1e-3)));
  EXPECT_THAT(device.log, Not(HasSubstr("DEADLOCK")));
}

TEST_F(GpuTimerTest, ADeviceThatHangsIsNotWaitedFor) {
  device.hangs = true;
  conditions.device_limit = absl::Milliseconds(1);
  EXPECT_TRUE(Fails(Run({Job(0)}), Code::kDeadlineExceeded, "did not finish"));
  EXPECT_EQ(device.waits, 0);
}

TEST_F(GpuTimerTest, ASampleWhoseGateTimedOutIsTakenAgain) {
  device.stalls = 2;
  const Timing timing = Time(v1::CACHE_COLD);
  EXPECT_THAT(timing.samples_us, ElementsAre(DoubleNear(100, 1e-3)));
  EXPECT_FALSE(timing.includes_launch);
}

TEST_F(GpuTimerTest, APlanThatAlwaysOutwaitsTheGateIsMarkedAndNeverGatedAgain) {
  device.stalls = 1000;
  EXPECT_TRUE(Time(v1::CACHE_COLD).includes_launch);
  EXPECT_TRUE(Time(v1::CACHE_COLD).includes_launch);
  EXPECT_EQ(device.log, "flush event run event ");
}

TEST_F(GpuTimerTest, ABurstOfAShortKernelIsAGraphThatUsesEachCopyOnce) {
  conditions.leader_us = device.kernel_us = 5;
  EXPECT_NEAR(Time(v1::CACHE_COLD, wire::BACK_TO_BACK).samples_us.at(0), 5, 1e-3);
  EXPECT_EQ(device.log, "gate flush event graph event ");
  EXPECT_EQ(std::set(device.inputs.begin(), device.inputs.end()).size(), 4);
  EXPECT_EQ(device.inputs.size(), 4);
  Time(v1::CACHE_COLD, wire::BACK_TO_BACK);
  EXPECT_THAT(device.inputs, IsEmpty());
  // The graph holds the old workspace's address.
  for (Buffers& copy : copies) copy.workspace = &device;
  Time(v1::CACHE_COLD, wire::BACK_TO_BACK);
  EXPECT_EQ(device.inputs.size(), 4);
}

TEST_F(GpuTimerTest, RivalsGetBurstsOfOneLengthHoweverTheirFirstLaunchWent) {
  conditions = {.tensor_bytes = {512}, .pattern = wire::BACK_TO_BACK, .leader_us = 10};
  device.kernel_us = 13;
  device.load_us = 5000;
  Must(Run({{&device, &notes[0], 0, 1, 13}}));
  EXPECT_EQ(device.inputs.size(), 1 + 20);
}

TEST_F(GpuTimerTest, AFullLaunchQueueIsBlamedOnNoPlan) {
  Must(Run({Job(1, 0), Job(1, 1)}));
  device.queue_length = 20;
  for (const auto& timing : Must(Run({Job(30, 0), Job(30, 1)})))
    EXPECT_FALSE(timing->includes_launch);
}

TEST_F(GpuTimerTest, CopiesThatOutgrowTheCacheAreUsedInRotation) {
  conditions.leader_us = device.kernel_us = 25;
  conditions.tensor_bytes = {512};
  EXPECT_EQ(timer->CopiesWanted(512), 4);
  Time(v1::CACHE_COLD, wire::BACK_TO_BACK);
  ASSERT_EQ(device.inputs.size(), 8);
  EXPECT_EQ(device.inputs[0], device.inputs[4]);
  EXPECT_NE(device.inputs[0], device.inputs[1]);
}

TEST_F(GpuTimerTest, APlanThatCannotBeCapturedIsLaunchedBackToBack) {
  conditions.leader_us = device.kernel_us = 5;
  device.capturable = false;
  EXPECT_NEAR(Time(v1::CACHE_COLD, wire::BACK_TO_BACK).samples_us.at(0), 5, 1e-3);
  EXPECT_EQ(device.log, "gate flush event run run run run event ");
}

TEST_F(GpuTimerTest, NothingComesBetweenTheSamplesOfASustainedRun) {
  conditions.leader_us = device.kernel_us = 12'500;
  EXPECT_THAT(Time(v1::CACHE_COLD, wire::SUSTAINED, 2).samples_us, Each(DoubleNear(12'500, 0.01)));
  EXPECT_EQ(device.log, "event run run event event run run event ");
  EXPECT_EQ(device.waits, 1);
}

TEST_F(GpuTimerTest, ThrottlingIsNoticed) {
  EXPECT_FALSE(Time(v1::CACHE_COLD).noisy);
  device.clock_ghz = 1.2;
  EXPECT_TRUE(Time(v1::CACHE_COLD).noisy);
  device.clock_ghz = 1.9;
  EXPECT_FALSE(Time(v1::CACHE_COLD).noisy);
}

TEST_F(GpuTimerTest, OneHighClockReadingMakesNoLaterSampleLookThrottled) {
  for (const double clock_ghz : {2.0, 2.0, 3.5, 2.0, 2.0}) {
    device.clock_ghz = clock_ghz;
    EXPECT_FALSE(Time(v1::CACHE_COLD).noisy);
  }
}

TEST_F(GpuTimerTest, AClockThatStaysLowBecomesTheUsualOne) {
  for (int i = 0; i < 20; ++i) Time(v1::CACHE_COLD);
  device.clock_ghz = 1.2;
  for (int i = 0; i < 4; ++i) EXPECT_TRUE(Time(v1::CACHE_COLD).noisy);
  EXPECT_FALSE(Time(v1::CACHE_COLD).noisy);
}

TEST_F(GpuTimerTest, AnotherProcessIsNoticedUntilItGoes) {
  device.gap_ns = 2'000'000;
  EXPECT_TRUE(Time(v1::CACHE_COLD).noisy);
  device.gap_ns = 0;
  std::this_thread::sleep_for(std::chrono::milliseconds(50));
  EXPECT_FALSE(Time(v1::CACHE_COLD).noisy);
}

TEST_F(GpuTimerTest, AnInspectionFindsTheClockTheEventsStepAndANeighbour) {
  const v1::Vitals vitals = Must(timer->Inspect());
  EXPECT_FALSE(vitals.busy());
  EXPECT_EQ(vitals.clock_khz(), 2'000'000);
  EXPECT_NEAR(vitals.timer_step_us(), 0.5, 1e-3);
  EXPECT_NEAR(vitals.timer_ratio(), 1, 1e-3);
  device.gap_ns = 2'000'000;
  EXPECT_TRUE(Must(timer->Inspect()).busy());
}

}  // namespace

cudaError_t LaunchFlush(void* /*zeros*/, int64_t /*bytes*/, int /*blocks*/,
                        cudaStream_t /*stream*/) {
  gpu->Queue("flush ", 25).IgnoreError();
  return cudaSuccess;
}

cudaError_t LaunchGate(Signals* signals, int64_t /*timeout_ns*/, cudaStream_t /*stream*/) {
  gpu->gate = signals;
  gpu->log += "gate ";
  return cudaSuccess;
}

cudaError_t LaunchProbe(Signals* signals, int64_t duration_ns, cudaStream_t /*stream*/) {
  gpu->now_us += static_cast<double>(duration_ns) / 1e3;
  signals->elapsed_ns = duration_ns;
  signals->cycles = static_cast<int64_t>(gpu->clock_ghz * static_cast<double>(duration_ns));
  signals->longest_gap_ns = gpu->gap_ns;
  return cudaSuccess;
}

}  // namespace autotune::cuda

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
const char* cudaGetErrorString(cudaError_t) { return "an error"; }
cudaError_t cudaHostAlloc(void** data, size_t bytes, unsigned int) {
  *data = ::operator new(bytes);
  return cudaSuccess;
}
cudaError_t cudaFreeHost(void* data) {
  ::operator delete(data);
  return cudaSuccess;
}
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = *total = 1 << 30;
  return cudaSuccess;
}
cudaError_t cudaStreamQuery(cudaStream_t) {
  return autotune::cuda::gpu->hangs ? cudaErrorNotReady : cudaSuccess;
}
cudaError_t cudaStreamBeginCapture(cudaStream_t, cudaStreamCaptureMode) {
  autotune::cuda::gpu->captured = 0;
  return cudaSuccess;
}
cudaError_t cudaStreamEndCapture(cudaStream_t, cudaGraph_t* graph) {
  *graph = new CUgraph_st{*std::exchange(autotune::cuda::gpu->captured, std::nullopt)};
  return cudaSuccess;
}
cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* made, cudaGraph_t graph,
                                          unsigned long long) {  // NOLINT(google-runtime-int)
  *made = new CUgraphExec_st{graph->launches};
  return cudaSuccess;
}
cudaError_t cudaGraphUpload(cudaGraphExec_t, cudaStream_t) { return cudaSuccess; }
cudaError_t cudaGraphLaunch(cudaGraphExec_t graph, cudaStream_t) {
  using autotune::cuda::gpu;
  gpu->Queue("graph ", graph->launches * gpu->kernel_us).IgnoreError();
  return cudaSuccess;
}
cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graph) {
  delete graph;
  return cudaSuccess;
}
cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}
cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t) {
  autotune::cuda::gpu->log += "event ";
  event->at_us = std::floor(2 * autotune::cuda::gpu->now_us) / 2;
  return cudaSuccess;
}
cudaError_t cudaEventElapsedTime(float* ms, cudaEvent_t start, cudaEvent_t end) {
  *ms = static_cast<float>((end->at_us - start->at_us) / 1e3);
  return cudaSuccess;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-named-parameter)
