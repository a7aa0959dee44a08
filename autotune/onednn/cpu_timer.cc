#include "autotune/onednn/cpu_timer.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <utility>
#include <vector>

#include "autotune/base/status.h"

namespace autotune::onednn {
namespace {

// The threads' load is judged over this much time of each.
constexpr double kLoadWindowUs = 100e3;
// A thread that shares its core with one other process waits half the time.
constexpr double kSharedWaitShare = 0.2;
// A sample is disturbed by waits of this share of it, unless they are as short as waking a thread.
constexpr double kDisturbedShare = 0.1;
constexpr double kWakingUs = 30;

absl::StatusOr<double> TimeLaunches(Plan& plan, const Buffers& buffers, int launches) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; ++i) RETURN_IF_ERROR(plan.Launch(buffers));
  const std::chrono::duration<double, std::micro> elapsed =
      std::chrono::steady_clock::now() - start;
  return elapsed.count() / launches;
}

constexpr int64_t kLineBytes = 64;

// Takes the bytes out of every cache of every core.
void Evict(const void* data, int64_t bytes) {
  for (int64_t offset = 0; offset < bytes; offset += kLineBytes) {
    const char* const line = static_cast<const char*>(data) + offset;
#ifdef __aarch64__
    asm volatile("dc civac, %0" : : "r"(line) : "memory");
#else
    asm volatile("clflushopt (%0)" : : "r"(line) : "memory");
#endif
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace

// The flush runs on oneDNN's own threads, and so also wakes them before the clock starts.
void CpuTimer::FlushL2() const {
#pragma omp parallel
  {
    thread_local std::vector<uint8_t> filler;
    filler.resize(2 * l2_bytes_);
    for (size_t i = 0; i < filler.size(); i += 64) ++filler[i];
  }
}

absl::StatusOr<Timing> CpuTimer::TimeOne(Plan& plan, const Buffers& buffers,
                                         const Conditions& conditions, int runs,
                                         double expected_us) {
  const bool warm = conditions.cache_state == v1::CACHE_WARM && expected_us > 0;
  // Another candidate ran last. That matters little to a run of 10 ms.
  if (warm && expected_us < 10e3) RETURN_IF_ERROR(plan.Launch(buffers));
  const int launches = warm ? static_cast<int>(std::clamp(50 / expected_us, 1.0, 100.0)) : 1;
  Timing timing;
  for (int run = 0; run < runs; ++run) {
    if (!warm) {
      // Tensors of a few megabytes would otherwise stay in L3, as far as other candidates and the
      // host's other tenants let them, and a kernel's time would vary by a factor of two.
      for (int slot = 0; slot < kSlotCount; ++slot)
        Evict(buffers.tensors[slot], conditions.tensor_bytes[slot]);
      FlushL2();
    }
    const LoadMeter::Reading before = meter_.Read();
    ASSIGN_OR_RETURN(const double time_us, TimeLaunches(plan, buffers, launches));
    const LoadMeter::Reading after = meter_.Read();
    timing.samples_us.push_back(time_us);
    timing.noisy |= (after - before).waited_us >
                    std::max(kDisturbedShare * time_us * launches, kWakingUs) * meter_.threads();
    const LoadMeter::Reading window = after - judged_at_;
    if (window.ran_us + window.waited_us > kLoadWindowUs * meter_.threads()) JudgeLoad(after);
  }
  timing.noisy |= shared_;
  return timing;
}

void CpuTimer::JudgeLoad(const LoadMeter::Reading& now) {
  const LoadMeter::Reading window = now - std::exchange(judged_at_, now);
  shared_ = window.waited_us > kSharedWaitShare * (window.ran_us + window.waited_us);
}

absl::StatusOr<v1::Vitals> CpuTimer::Inspect() {
  judged_at_ = meter_.Read();
  const auto end = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
#pragma omp parallel
  while (std::chrono::steady_clock::now() < end) {
  }
  JudgeLoad(meter_.Read());
  v1::Vitals vitals;
  vitals.set_busy(shared_);
  return vitals;
}

}  // namespace autotune::onednn
