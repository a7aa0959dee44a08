#include "client/cli/dashboard.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "autotune/base/text.h"
#include "autotune/records/jobs.h"
#include "client/cli/output.h"

namespace autotune::cli {
namespace {

// Returns a line for each of the other tuners. A cluster's daemons all hold the same reports.
std::string OtherTuners(const v1::StatsResponse& stats, int width) {
  std::map<std::string, v1::DaemonStats::Tuner> totals;
  for (const v1::DaemonStats& daemon : stats.daemons()) {
    for (const auto& [name, tuner] : daemon.tuners()) {
      v1::DaemonStats::Tuner& total = totals[name];
      if (&daemon == &stats.daemons(0)) total.set_stored(tuner.stored());
      total.set_hits(total.hits() + tuner.hits());
      total.set_misses(total.misses() + tuner.misses());
      total.set_refused(total.refused() + tuner.refused());
    }
  }
  std::string text;
  for (const auto& [name, total] : totals) {
    std::string line =
        absl::StrCat("From ", name, ": ", Counted(total.stored(), "unchecked report"));
    if (total.hits() + total.misses() > 0)
      absl::StrAppend(&line, "; ", Counted(total.hits(), "hit"), ", ",
                      Counted(total.misses(), "miss", "misses"));
    if (total.refused() > 0) absl::StrAppend(&line, "; ", total.refused(), " refused");
    text += Wrapped(Printable(line), 0, width);
  }
  return text;
}

std::string Headline(const v1::StatsResponse& stats, int width) {
  const v1::DaemonStats& own = stats.daemons(0);
  std::string first = absl::StrCat("autotuned ", own.version(), " on ", own.name(), ", up ",
                                   AgeText(own.started_at_unix_s()));
  if (own.cluster() == v1::DaemonStats::CONNECTED)
    absl::StrAppend(&first, ", in a cluster of ", stats.daemons_size());
  if (own.cluster() == v1::DaemonStats::DISCONNECTED)
    absl::StrAppend(&first, ", CUT OFF from its cluster");
  const auto total = [&](int64_t (v1::DaemonStats::*field)() const) {
    int64_t sum = 0;
    for (const v1::DaemonStats& daemon : stats.daemons()) sum += (daemon.*field)();
    return sum;
  };
  using S = v1::DaemonStats;
  const std::array lines = {
      first,
      absl::StrCat(
          "Store: ", Counted(own.answers(), "answer"), " in ", FormatBytes(own.store_bytes()),
          total(&S::provisional) > 0 ? absl::StrCat(", ", total(&S::provisional), " provisional")
                                     : "",
          total(&S::storage_errors) > 0
              ? ", " + Counted(total(&S::storage_errors), "ERROR", "ERRORS")
              : "",
          total(&S::lost_records) > 0
              ? absl::StrCat(", ", total(&S::lost_records), " LOST to damage")
              : "",
          own.has_store_fault() ? "; " + own.store_fault() : ""),
      absl::StrCat(
          "Asked: ", Counted(total(&S::hits) + total(&S::misses), "problem"),
          stats.has_hit_rate() ? absl::StrFormat(", %.1f%% hits", 100 * stats.hit_rate()) : "",
          stats.has_lookup_p50_us()
              ? absl::StrCat("; lookup median ", FormatTime(stats.lookup_p50_us()), ", 99% ",
                             FormatTime(stats.lookup_p99_us()))
              : ""),
      absl::StrCat("Queue: ", stats.waiting_jobs(), " waited for, ", stats.background_jobs(),
                   " in the background"),
      absl::StrCat("Tuned: ", total(&S::tunings), ", of which ", total(&S::failed_tunings),
                   " failed; ", Counted(total(&S::faulty_candidates), "faulty candidate"))};
  std::string text;
  for (const std::string& line : lines) text += Wrapped(Printable(line), 0, width);
  text += OtherTuners(stats, width);
  std::map<std::string, int64_t> missing;
  for (const v1::DaemonStats& daemon : stats.daemons()) {
    for (const auto& each : daemon.missing_libraries())
      missing[absl::StrCat(LibraryText(each.library()), " on ", each.device())] += each.misses();
  }
  for (const auto& [library, misses] : missing) {
    text += Wrapped(Printable(absl::StrCat("NO WORKER has ", library, ", which programs ask for: ",
                                           Counted(misses, "miss", "misses"))),
                    0, width);
  }
  return text;
}

std::string Activity(const v1::DaemonStats& daemon, const v1::DaemonStats::Instance& instance) {
  if (!instance.fault().empty()) return instance.fault();
  for (const v1::JobStatus& status : daemon.running()) {
    const ResultKey key = KeyOf(status.job());
    const v1::Library* library = FindLibrary(instance.device(), key.library);
    if (!absl::EndsWith(" " + status.runner(), " " + instance.name()) || library == nullptr ||
        library->version() != key.version)
      continue;
    const v1::Progress& progress = status.progress();
    return absl::StrCat("[", Bar(progress.tried(), std::max(progress.found(), 1), 10, '-'), "] ",
                        ProgressText(progress), ": ", Label(status.job().problem()));
  }
  if (instance.reserved()) return "in use by a program";
  return instance.measures() ? "idle" : "deviceless";
}

Table DeviceTable(const v1::StatsResponse& stats) {
  Table table({{"device"}, {"model"}, {"doing", Table::kDetail}});
  for (const v1::DaemonStats& daemon : stats.daemons()) {
    const std::string prefix = stats.daemons_size() > 1 ? daemon.name() + " " : "";
    if (daemon.instances().empty() && !prefix.empty())
      table.Add({daemon.name(), "none", "answers only"});
    for (const v1::DaemonStats::Instance& instance : daemon.instances()) {
      table.Add({prefix + instance.name(), instance.device().name(), Activity(daemon, instance)});
    }
  }
  return table;
}

Table RecentTable(const v1::StatsResponse& stats) {
  std::vector<const v1::DaemonStats::Event*> events;
  for (const v1::DaemonStats& daemon : stats.daemons()) {
    for (const v1::DaemonStats::Event& event : daemon.recent()) events.push_back(&event);
  }
  std::ranges::stable_sort(events, std::greater(), &v1::DaemonStats::Event::at_unix_s);
  events.resize(std::min<size_t>(events.size(), 10));
  Table table({{"ago", Table::kNumber},
               {"problem"},
               {"time", Table::kNumber},
               {"gain", Table::kNumber},
               {"algorithm", Table::kBrief}});
  for (const v1::DaemonStats::Event* event : events) {
    table.Add({AgeText(event->at_unix_s()), event->problem(),
               event->failed() ? Table::Cell("FAILED", Tone::kBad) : FormatTime(event->time_us()),
               SpeedupCell(event->speedup()), event->failed() ? "" : event->text()},
              event->failed() ? event->text() : "");
  }
  return table;
}

}  // namespace

std::string ProgressText(const v1::Progress& progress) {
  return absl::StrCat(absl::AsciiStrToLower(v1::Progress::Phase_Name(progress.phase())), " ",
                      progress.tried(), "/", progress.found(),
                      progress.has_best_us() ? ", best " + FormatTime(progress.best_us()) : "");
}

std::string RenderDashboard(const v1::StatsResponse& stats, int width, const std::string& history,
                            bool colour) {
  if (stats.daemons().empty()) return "";
  std::string text = Headline(stats, width);
  if (!history.empty()) absl::StrAppend(&text, "\n", history);
  for (const Table& table : {DeviceTable(stats), RecentTable(stats)}) {
    if (!table.empty()) absl::StrAppend(&text, "\n", table.Render(width, colour));
  }
  return text;
}

}  // namespace autotune::cli
