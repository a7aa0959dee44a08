#include "server/rpc/metrics.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>

#include <cmath>

#include "autotune/base/status.h"
#include "autotune/base/text.h"

namespace autotune {
namespace {

using prometheus::ClientMetric;
using prometheus::MetricType;

class Families {
 public:
  // Starts a metric family, to which the values that follow belong.
  Families& Start(const char* name, MetricType type, const char* help) {
    all.push_back({absl::StrCat("autotuned_", name), help, type});
    return *this;
  }

  Families& Add(int64_t value, std::vector<ClientMetric::Label> labels = {}) {
    ClientMetric& metric = all.back().metric.emplace_back();
    metric.label = std::move(labels);
    metric.counter.value = metric.gauge.value = static_cast<double>(value);
    return *this;
  }

  std::vector<prometheus::MetricFamily> all;
};

ClientMetric::Histogram LatencyOf(const v1::DaemonStats& stats) {
  ClientMetric::Histogram histogram;
  histogram.sample_sum = stats.lookup_latency_sum_s();
  for (int i = 0; i < stats.lookup_latency_counts_size(); ++i) {
    histogram.sample_count += stats.lookup_latency_counts(i);
    histogram.bucket.push_back({histogram.sample_count, i + 1 < stats.lookup_latency_counts_size()
                                                            ? std::exp2(i) / 1e6
                                                            : INFINITY});
  }
  return histogram;
}

// The backlog is left out while unknown, since 0 would tell an autoscaler to stop the nodes.
void AddBacklog(const Overview& overview, Families& out) {
  const auto counts = overview.ClusterBacklog();
  if (!counts.ok()) return;
  out.Start("cluster_backlog_jobs", MetricType::Gauge,
            "The whole cluster's jobs, queued or running");
  for (const auto& [key, jobs] : *counts) {
    out.Add(jobs, {{"model", key.model}, {"library", key.library}, {"version", key.version}});
  }
}

void AddOtherTuners(const v1::DaemonStats& stats, Families& out) {
  if (stats.tuners().empty()) return;
  const std::map<std::string, v1::DaemonStats::Tuner> tuners(stats.tuners().begin(),
                                                             stats.tuners().end());
  out.Start("reports", MetricType::Gauge, "Other tuners' results in the store, all unchecked");
  for (const auto& [name, tuner] : tuners) out.Add(tuner.stored(), {{"tuner", name}});
  out.Start("config_lookups_total", MetricType::Counter, "Other tuners' configs asked for");
  for (const auto& [name, tuner] : tuners) {
    out.Add(tuner.hits(), {{"tuner", name}, {"outcome", "hit"}})
        .Add(tuner.misses(), {{"tuner", name}, {"outcome", "miss"}});
  }
  out.Start("config_pushes_total", MetricType::Counter, "Other tuners' configs offered");
  for (const auto& [name, tuner] : tuners) {
    out.Add(tuner.accepted(), {{"tuner", name}, {"outcome", "accepted"}})
        .Add(tuner.refused(), {{"tuner", name}, {"outcome", "refused"}});
  }
}

}  // namespace

std::string MetricsText(const Overview& overview, bool ready) {
  constexpr MetricType kCounter = MetricType::Counter;
  constexpr MetricType kGauge = MetricType::Gauge;
  const v1::DaemonStats stats = overview.OwnStats();
  Families out;
  out.Start("build_info", kGauge, "Always 1").Add(1, {{"version", stats.version()}});
  out.Start("ready", kGauge, "Whether a real call is answered").Add(ready ? 1 : 0);
  out.Start("problems_total", kCounter, "Problems asked for")
      .Add(stats.hits(), {{"outcome", "hit"}})
      .Add(stats.misses(), {{"outcome", "miss"}});
  if (!stats.missing_libraries().empty())
    out.Start("missing_library_misses_total", kCounter, "Programs' misses that no worker can tune");
  for (const auto& missing : stats.missing_libraries()) {
    out.Add(missing.misses(), {{"model", missing.device()},
                               {"library", missing.library().name()},
                               {"version", missing.library().version()}});
  }
  out.Start("lookup_seconds", MetricType::Histogram, "Time of a Lookup call inside the daemon")
      .Add(0);
  out.all.back().metric[0].histogram = LatencyOf(stats);
  out.Start("tunings_total", kCounter, "Tunings that ended")
      .Add(stats.tunings() - stats.failed_tunings(), {{"outcome", "answered"}})
      .Add(stats.failed_tunings(), {{"outcome", "failed"}});
  out.Start("faulty_candidates_total", kCounter, "Wrong results, crashes, hangs and device faults")
      .Add(stats.faulty_candidates());
  out.Start("storage_errors_total", kCounter, "Failed reads and writes of the store")
      .Add(stats.storage_errors());
  out.Start("repairs_total", kCounter, "Rebuilds of the store after damage").Add(stats.repairs());
  out.Start("lost_records", kGauge, "Records set aside as damaged that have not come back")
      .Add(stats.lost_records());
  out.Start("refused_calls_total", kCounter, "Calls without a valid token or role")
      .Add(stats.refused_calls());
  out.Start("answers", kGauge, "Answers in the store").Add(stats.answers());
  AddOtherTuners(stats, out);
  out.Start("store_bytes", kGauge, "Size of the store and its log").Add(stats.store_bytes());
  out.Start("jobs", kGauge, "Jobs queued or running")
      .Add(stats.waiting_jobs(), {{"kind", "waiting"}})
      .Add(stats.background_jobs(), {{"kind", "background"}});
  out.Start("max_jobs", kGauge, "The bound on the queue").Add(stats.max_jobs());
  out.Start("running_jobs", kGauge, "Jobs on this daemon's devices").Add(stats.running_size());
  out.Start("device_healthy", kGauge, "Whether the device's worker starts");
  for (const v1::DaemonStats::Instance& instance : stats.instances()) {
    std::vector<ClientMetric::Label> labels = {{"device", instance.name()},
                                               {"model", ModelOf(instance.device())}};
    for (const v1::Library& library : instance.device().libraries())
      labels.push_back({library.name(), library.version()});
    out.Add(instance.fault().empty() ? 1 : 0, labels);
  }
  if (stats.cluster() != v1::DaemonStats::STANDALONE) {
    out.Start("cluster_connected", kGauge, "Whether PostgreSQL can be reached")
        .Add(stats.cluster() == v1::DaemonStats::CONNECTED ? 1 : 0);
    out.Start("provisional_results", kGauge, "Results that the cluster has yet to confirm")
        .Add(stats.provisional());
    out.Start("cluster_skipped_rows_total", kCounter, "Damaged, invalid or newer rows passed over")
        .Add(stats.skipped_rows());
    AddBacklog(overview, out);
  }
  return prometheus::TextSerializer().Serialize(out.all);
}

}  // namespace autotune
