#include "tests/rehearsal/timeline.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <thread>

namespace rehearsal {
namespace {

constexpr double kTurnUs = 2000;
constexpr double kLaunchUs = 2;
// Of that, what a kernel saves as a node of a graph.
constexpr double kGraphSavesUs = 0.8;
constexpr double kMemoryBytesPerUs = 3e6;
constexpr double kCacheBytesPerUs = 6e6;

double RoundUpTo(double value, double step) { return std::ceil(value / step) * step; }

}  // namespace

int Multiprocessors() {
  static const int kCount = CurrentSettings()->multiprocessors;
  return kCount;
}

double NowUs() {
  const std::chrono::duration<double, std::micro> now =
      std::chrono::steady_clock::now().time_since_epoch();
  return now.count();
}

// A sleep overshoots by about 60 us, so the end is spun.
void WaitUntilUs(double time_us) {
  while (std::isinf(time_us)) pause();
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

double Tiling::ComputeUs() const {
  // A tile does more sums for each byte that it loads the squarer and larger it is, and the blocks
  // of a cluster share their loads. Past 32,768 sums it no longer fits its registers.
  const double reuse = 1 / (1 / (tile_m * std::min(cluster_m, 2.0)) +  //
                            1 / (tile_n * std::min(cluster_n, 2.0)));
  const double efficiency = reuse / (reuse + 24) * std::min(1.0, 32768 / (tile_m * tile_n));
  const double block_us = 2 * tile_m * tile_n * std::ceil(k / splits) / flops_per_us / efficiency;
  return (even_waves ? std::max(Waves(), 1.0) : std::ceil(Waves())) * block_us;
}

double Tiling::TimeUs(double slowness, bool warm_cache, bool in_graph) const {
  const double compute_us = ComputeUs() * slowness;
  // Few blocks cannot draw the whole bandwidth.
  const double bandwidth = (warm_cache && bytes < kL2Bytes ? kCacheBytesPerUs : kMemoryBytesPerUs) *
                           std::min(1.0, 0.05 + Waves());
  const double reduce_us = splits > 1 ? 1 + 8 * m * n * batch * splits / kCacheBytesPerUs : 0;
  // Over many waves, kernels with one tile differ little.
  const double quirk = 1 + 0.08 * static_cast<double>(kernel % 1024) / 1024 / (1 + Waves() / 2);
  const double launch_us = kLaunchUs - (in_graph ? kGraphSavesUs : 0);
  return (launch_us * slowness + std::hypot(compute_us, bytes / bandwidth) + reduce_us) * quirk;
}

void Timeline::Schedule() {
  if (steps_.empty()) return;
  settings_ = CurrentSettings();
  for (const auto& [queued_at_us, step] : std::exchange(steps_, {})) {
    // Nothing follows a kernel that hangs.
    if (!std::isinf(free_at_us_)) free_at_us_ = step(std::max(free_at_us_, queued_at_us));
  }
}

void Timeline::Drain() {
  Schedule();
  WaitUntilUs(free_at_us_);
}

bool Timeline::Idle() {
  Schedule();
  return NowUs() >= free_at_us_;
}

double Timeline::EndOf(double start_us, double work_us) {
  if (!settings_->neighbour) return start_us + work_us;
  // Counted in this process's turns alone, and then back.
  const double own_us = std::floor(start_us / (2 * kTurnUs)) * kTurnUs +
                        std::min(std::fmod(start_us, 2 * kTurnUs), kTurnUs) + work_us;
  return own_us + std::floor(own_us / kTurnUs) * kTurnUs;
}

double Timeline::Evict(double bytes) {
  traffic_bytes_ += bytes;
  const double written_back = std::min(bytes, dirty_bytes_);
  dirty_bytes_ -= written_back;
  return written_back / kMemoryBytesPerUs;
}

void Timeline::DrawPower(double until_us, double power) {
  const double elapsed_ms = (until_us - std::exchange(power_until_us_, until_us)) / 1e3;
  mean_power_ = std::lerp(power, mean_power_,
                          std::exp(-std::max(elapsed_ms, 0.0) / settings_->power_window_ms));
}

double Timeline::RunKernel(double start_us, const Tiling& tiling, const Plant& plant,
                           const void* input, bool in_graph) {
  const auto [last_read, is_new] = read_at_bytes_.try_emplace(input);
  const bool warm = !is_new && traffic_bytes_ - last_read->second < kL2Bytes;
  const double write_back_us = warm ? 0 : Evict(tiling.bytes);
  last_read->second = traffic_bytes_;
  DrawPower(start_us, 0);
  const double alone_us = tiling.TimeUs(Slowness(), warm, in_graph);
  const double work_us = (alone_us * plant.time_factor + write_back_us) *
                         std::exp(settings_->noise * std::normal_distribution()(random_));
  worked_us_ += work_us;
  // Kernels differ by up to a fifth in the power that the same work takes.
  const double thirst = 0.9 + 0.2 * static_cast<double>(tiling.kernel >> 10 & 1023) / 1024;
  const double busy = std::min(tiling.Waves(), 1.0) * tiling.ComputeUs() / tiling.TimeUs();
  const double end_us = EndOf(start_us, work_us);
  DrawPower(end_us, busy * thirst + plant.extra_power);
  return end_us;
}

double Timeline::Overwrite(double start_us, int64_t bytes) {
  const double end_us = ReadThrough(start_us, bytes);
  dirty_bytes_ = std::min<double>(dirty_bytes_ + static_cast<double>(bytes), kL2Bytes);
  return end_us;
}

double Timeline::ReadThrough(double start_us, int64_t bytes) {
  const auto size = static_cast<double>(bytes);
  return EndOf(start_us, 1 + size / kMemoryBytesPerUs + Evict(size));
}

double Timeline::LongestGapUs(double start_us, double end_us) const {
  const bool whole_turn = RoundUpTo(start_us - kTurnUs, 2 * kTurnUs) + kTurnUs < end_us;
  return settings_->neighbour && whole_turn ? kTurnUs : 0;
}

double Timeline::Slowness() const {
  return (worked_us_ > 1e3 * settings_->sag_after_ms ? 1 + settings_->sag : 1) *
         (1 + std::max(mean_power_ - settings_->power_cap, 0.0) / 2) / settings_->clock_share;
}

}  // namespace rehearsal
