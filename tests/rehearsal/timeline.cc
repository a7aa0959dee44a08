#include "tests/rehearsal/timeline.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

namespace rehearsal {
namespace {

constexpr double kTurnUs = 2000;
constexpr double kLaunchUs = 2;
constexpr double kMemoryBytesPerUs = 3e6;
constexpr double kCacheBytesPerUs = 6e6;

double RoundUpTo(double value, double step) { return std::ceil(value / step) * step; }

}  // namespace

double NowUs() {
  const std::chrono::duration<double, std::micro> now =
      std::chrono::steady_clock::now().time_since_epoch();
  return now.count();
}

// A sleep overshoots by about 60 us, so the end is spun.
void WaitUntilUs(double time_us) {
  std::this_thread::sleep_for(std::chrono::duration<double, std::micro>(time_us - NowUs() - 100));
  while (NowUs() < time_us) {
  }
}

uint64_t HashOf(std::initializer_list<int64_t> values) {
  uint64_t hash = 0;
  for (const int64_t value : values) {
    hash = (hash ^ static_cast<uint64_t>(value)) * 0xff51afd7ed558ccd + 1;
    hash ^= hash >> 32;
  }
  return hash;
}

double Tiling::Blocks() const {
  return RoundUpTo(m / tile_m, cluster_m) * RoundUpTo(n / tile_n, cluster_n) * batch * splits;
}

double Tiling::TimeUs(double slowness, bool warm_cache) const {
  // A tile does more sums for each byte that it loads the squarer and larger it is, and the blocks
  // of a cluster share their loads. Past 32,768 sums it no longer fits its registers.
  const double reuse = 1 / (1 / (tile_m * std::min(cluster_m, 2.0)) +  //
                            1 / (tile_n * std::min(cluster_n, 2.0)));
  const double efficiency = reuse / (reuse + 24) * std::min(1.0, 32768 / (tile_m * tile_n));
  const double block_us = 2 * tile_m * tile_n * std::ceil(k / splits) / flops_per_us / efficiency;
  const double compute_us = std::ceil(Waves()) * block_us * slowness;
  // Few blocks cannot draw the whole bandwidth.
  const double bandwidth = (warm_cache && bytes < kL2Bytes ? kCacheBytesPerUs : kMemoryBytesPerUs) *
                           std::min(1.0, 0.05 + Waves());
  const double reduce_us = splits > 1 ? 1 + 8 * m * n * batch * splits / kCacheBytesPerUs : 0;
  const double quirk = 1 + 0.08 * static_cast<double>(kernel % 1024) / 1024;
  return (kLaunchUs * slowness + std::hypot(compute_us, bytes / bandwidth) + reduce_us) * quirk;
}

void Timeline::Drain() {
  settings_ = CurrentSettings();
  for (const auto& [queued_at_us, step] : std::exchange(steps_, {})) {
    free_at_us_ = step(std::max(free_at_us_, queued_at_us));
  }
  WaitUntilUs(free_at_us_);
}

double Timeline::EndOf(double start_us, double work_us) {
  if (!settings_->neighbour) return start_us + work_us;
  // Counted in this process's turns alone, and then back.
  const double own_us = std::floor(start_us / (2 * kTurnUs)) * kTurnUs +
                        std::min(std::fmod(start_us, 2 * kTurnUs), kTurnUs) + work_us;
  return own_us + std::floor(own_us / kTurnUs) * kTurnUs;
}

double Timeline::RunKernel(double start_us, const Tiling& tiling, double time_factor) {
  const double work_us = tiling.TimeUs(Slowness(), std::exchange(warm_cache_, true)) * time_factor *
                         std::exp(settings_->noise * std::normal_distribution()(random_));
  worked_us_ += work_us;
  return EndOf(start_us, work_us);
}

double Timeline::Overwrite(double start_us, int64_t bytes) {
  if (bytes >= kL2Bytes) warm_cache_ = false;
  return EndOf(start_us, 1 + static_cast<double>(bytes) / kMemoryBytesPerUs);
}

double Timeline::LongestGapUs(double start_us, double end_us) const {
  const bool whole_turn = RoundUpTo(start_us - kTurnUs, 2 * kTurnUs) + kTurnUs < end_us;
  return settings_->neighbour && whole_turn ? kTurnUs : 0;
}

double Timeline::Slowness() const {
  return (worked_us_ > 1e3 * settings_->sag_after_ms ? 1 + settings_->sag : 1) /
         settings_->clock_share;
}

}  // namespace rehearsal
