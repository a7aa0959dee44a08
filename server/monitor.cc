#include "server/monitor.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "absl/time/clock.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

using LatencyCounts = std::array<int64_t, Monitor::kLatencyBuckets>;

// It interpolates within a bucket, as Prometheus does.
double QuantileUs(const LatencyCounts& counts, double rank) {
  int bucket = 0;
  for (; bucket + 1 < Monitor::kLatencyBuckets && rank > static_cast<double>(counts[bucket]);
       ++bucket) {
    rank -= static_cast<double>(counts[bucket]);
  }
  const double low = bucket == 0 ? 0 : std::exp2(bucket - 1);
  return std::lerp(low, std::exp2(bucket), rank / static_cast<double>(counts[bucket]));
}

}  // namespace

Monitor::Monitor() {
  counts_.set_started_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  for (int i = 0; i < kLatencyBuckets; ++i) counts_.add_lookup_latency_counts(0);
}

void Monitor::CountAnswers(int64_t hits, int64_t misses) {
  const MutexLock lock(mutex_);
  counts_.set_hits(counts_.hits() + hits);
  counts_.set_misses(counts_.misses() + misses);
}

void Monitor::CountLookup(absl::Duration latency) {
  const auto us = static_cast<uint64_t>(std::max<int64_t>(absl::ToInt64Microseconds(latency), 0));
  const MutexLock lock(mutex_);
  ++counts_.mutable_lookup_latency_counts()->at(
      std::min<int>(std::bit_width(us), kLatencyBuckets - 1));
  counts_.set_lookup_latency_sum_s(counts_.lookup_latency_sum_s() + absl::ToDoubleSeconds(latency));
}

void Monitor::CountRefusal() {
  const MutexLock lock(mutex_);
  counts_.set_refused_calls(counts_.refused_calls() + 1);
}

void Monitor::CountFaultyCandidates(int64_t count) {
  const MutexLock lock(mutex_);
  counts_.set_faulty_candidates(counts_.faulty_candidates() + count);
}

void Monitor::CountForTuner(const std::string& tuner, const v1::DaemonStats::Tuner& counts) {
  const MutexLock lock(mutex_);
  v1::DaemonStats::Tuner& total = (*counts_.mutable_tuners())[tuner];
  total.set_hits(total.hits() + counts.hits());
  total.set_misses(total.misses() + counts.misses());
  total.set_accepted(total.accepted() + counts.accepted());
  total.set_refused(total.refused() + counts.refused());
}

void Monitor::CountMissingLibrary(const std::string& device, const v1::Library& library) {
  constexpr int kMostLibraries = 32;
  const MutexLock lock(mutex_);
  auto& all = *counts_.mutable_missing_libraries();
  const auto found = std::ranges::find_if(all, [&](const auto& each) {
    return each.device() == device && each.library().name() == library.name() &&
           each.library().version() == library.version();
  });
  if (found != all.end()) return found->set_misses(found->misses() + 1);
  if (all.size() == kMostLibraries) return;
  v1::DaemonStats::MissingLibrary& added = *all.Add();
  added.set_device(device);
  *added.mutable_library() = library;
  added.set_misses(1);
  spdlog::warn("a program asks for {} {} on {}, which no worker has", library.name(),
               library.version(), Printable(device));
}

void Monitor::CountTuning(v1::DaemonStats::Event event, absl::Duration took) {
  constexpr int kRecentEvents = 10;
  event.set_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  const MutexLock lock(mutex_);
  counts_.set_tunings(counts_.tunings() + 1);
  counts_.set_tuning_time_s(counts_.tuning_time_s() + absl::ToDoubleSeconds(took));
  counts_.set_failed_tunings(counts_.failed_tunings() + (event.failed() ? 1 : 0));
  auto& recent = *counts_.mutable_recent();
  if (recent.size() == kRecentEvents) recent.RemoveLast();
  recent.Add(std::move(event));
  std::rotate(recent.pointer_begin(), recent.pointer_end() - 1, recent.pointer_end());
}

v1::DaemonStats Monitor::Counts() const {
  const MutexLock lock(mutex_);
  return counts_;
}

void Summarize(v1::StatsResponse& response) {
  double hits = 0;
  double asked = 0;
  LatencyCounts counts{};
  for (const v1::DaemonStats& daemon : response.daemons()) {
    hits += static_cast<double>(daemon.hits());
    asked += static_cast<double>(daemon.hits() + daemon.misses());
    for (int i = 0; i < std::min(daemon.lookup_latency_counts_size(), Monitor::kLatencyBuckets);
         ++i) {
      counts[i] += daemon.lookup_latency_counts(i);
    }
  }
  if (asked > 0) response.set_hit_rate(hits / asked);
  if (const double calls = std::accumulate(counts.begin(), counts.end(), 0.0); calls > 0) {
    response.set_lookup_p50_us(QuantileUs(counts, 0.5 * calls));
    response.set_lookup_p99_us(QuantileUs(counts, 0.99 * calls));
  }
}

}  // namespace autotune
