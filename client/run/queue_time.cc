#include "client/run/queue_time.h"

#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"

namespace autotune::run {

std::string QueueTime(const v1::StatsResponse& stats, double budget_s) {
  std::set<std::pair<std::string, std::string>> devices;
  double tunings = 0;
  double tuning_s = 0;
  for (const v1::DaemonStats& daemon : stats.daemons()) {
    for (const v1::DaemonStats::Instance& instance : daemon.instances()) {
      if (instance.measures() && instance.fault().empty())
        devices.emplace(daemon.name(), instance.name());
    }
    if (!daemon.has_tuning_time_s()) continue;
    tunings += static_cast<double>(daemon.tunings());
    tuning_s += daemon.tuning_time_s();
  }
  const auto jobs = static_cast<double>(stats.waiting_jobs() + stats.background_jobs());
  if (jobs == 0 || devices.empty()) return "";
  const double each_s = tunings > 0 ? std::min(tuning_s / tunings, budget_s) : budget_s;
  const double total_s = each_s * std::ceil(jobs / static_cast<double>(devices.size()));
  const absl::Duration unit = total_s < 600 ? absl::Seconds(1) : absl::Minutes(1);
  return absl::StrCat(tunings > 0 ? "about " : "at most ",
                      absl::FormatDuration(absl::Ceil(absl::Seconds(total_s), unit)));
}

}  // namespace autotune::run
