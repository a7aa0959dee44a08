// The timer against a stand-in for the CUDA runtime, which keeps a log and a clock.
#include "autotune/cuda/gpu_timer.h"

#include <cmath>
#include <thread>

#include "autotune/base/status.h"
#include "autotune/verify/host_device.h"
#include "tests/support/testing.h"

// NOLINTNEXTLINE(readability-identifier-naming): the runtime's name for it.
struct CUevent_st {
  double at_us = 0;
};

namespace autotune::cuda {
namespace {

struct StandInGpu : verify::HostDevice, Plan {
  StandInGpu() : HostDevice(1 << 20) {}

  absl::Status Set(void* /*data*/, uint8_t /*value*/, int64_t /*bytes*/) override {
    return Queue("flush ", 25);
  }
  absl::Status Wait() override {
    if (gate != nullptr && gate->gate_open == 0) log += "DEADLOCK ";
    gate = nullptr;
    return absl::OkStatus();
  }
  uint64_t WorkspaceBytes() const override { return 0; }
  absl::Status Launch(const Buffers& /*buffers*/) override {
    if (gate != nullptr && gate->gate_open != 0) log += "EARLY ";
    if (gate != nullptr && stalls-- > 0) {
      gate->gate_timed_out = 1;
      now_us += 700;
    }
    if (std::exchange(load_us, 0) > 0) {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      now_us += 5000;
    }
    RETURN_IF_ERROR(launch_status);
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
  absl::Status launch_status;
  Signals* gate = nullptr;
};

StandInGpu* gpu = nullptr;

class GpuTimerTest : public ::testing::Test {
 protected:
  GpuTimerTest() { gpu = &device; }
  Timing Time(v1::CacheState cache_state) {
    return Must(timer->Time(device, {}, cache_state, 1, device.kernel_us));
  }

  StandInGpu device;
  std::unique_ptr<GpuTimer> timer = Must(GpuTimer::Create(device, nullptr, 1024));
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
  EXPECT_EQ(device.log, "run gate event run run run run event ");
}

TEST_F(GpuTimerTest, TheFirstLaunchIsNotGatedAndItsLoadingIsNotCounted) {
  device.load_us = 5000;
  EXPECT_NEAR(Must(timer->WarmUp(device, {}, v1::CACHE_COLD)).samples_us.at(0), 100, 1e-3);
  EXPECT_EQ(device.log, "flush event run event gate flush event run event ");
}

TEST_F(GpuTimerTest, AFailedLaunchStillOpensTheGate) {
  device.launch_status = absl::InternalError("refused");
  EXPECT_TRUE(Fails(timer->Time(device, {}, v1::CACHE_COLD, 1, 100), Code::kInternal, "refused"));
  EXPECT_EQ(device.log, "gate flush event ");
}

TEST_F(GpuTimerTest, ASampleWhoseGateTimedOutIsTakenAgain) {
  device.stalls = 2;
  EXPECT_THAT(Time(v1::CACHE_COLD).samples_us, ElementsAre(::testing::DoubleNear(100, 1e-3)));
}

TEST_F(GpuTimerTest, APlanThatAlwaysOutwaitsTheGateIsTimedWithoutIt) {
  device.stalls = 1000;
  EXPECT_FALSE(Time(v1::CACHE_COLD).noisy);
  EXPECT_THAT(device.log, ::testing::EndsWith("run event flush event run event "));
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
