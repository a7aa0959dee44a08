#include "autotune/onednn/cpu_timer.h"

#include <algorithm>
#include <chrono>
#include <vector>

#include "autotune/base/status.h"

namespace autotune::onednn {
namespace {

absl::StatusOr<double> TimeLaunches(Plan& plan, const Buffers& buffers, int launches) {
  const auto start = std::chrono::steady_clock::now();
  for (int i = 0; i < launches; ++i) RETURN_IF_ERROR(plan.Launch(buffers));
  const std::chrono::duration<double, std::micro> elapsed =
      std::chrono::steady_clock::now() - start;
  return elapsed.count() / launches;
}

}  // namespace

// It runs on oneDNN's own threads, and so also wakes them before the clock starts.
void CpuTimer::FlushL2() const {
#pragma omp parallel
  {
    thread_local std::vector<uint8_t> filler;
    filler.resize(2 * l2_bytes_);
    for (size_t i = 0; i < filler.size(); i += 64) ++filler[i];
  }
}

absl::StatusOr<Timing> CpuTimer::WarmUp(Plan& plan, const Buffers& buffers,
                                        v1::CacheState /*cache_state*/) {
  return Time(plan, buffers, v1::CACHE_COLD, 1, 0);
}

absl::StatusOr<Timing> CpuTimer::Time(Plan& plan, const Buffers& buffers,
                                      v1::CacheState cache_state, int runs, double expected_us) {
  const bool warm = cache_state == v1::CACHE_WARM;
  // Another candidate ran last. That matters little to a run of 10 ms.
  if (warm && expected_us < 10e3) RETURN_IF_ERROR(plan.Launch(buffers));
  const int launches = warm ? static_cast<int>(std::clamp(50 / expected_us, 1.0, 100.0)) : 1;
  Timing timing;
  for (int run = 0; run < runs; ++run) {
    if (!warm) FlushL2();
    ASSIGN_OR_RETURN(timing.samples_us.emplace_back(), TimeLaunches(plan, buffers, launches));
  }
  return timing;
}

}  // namespace autotune::onednn
