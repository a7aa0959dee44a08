#include "server/jobs/measurer.h"

#include <spdlog/spdlog.h>

#include <algorithm>
#include <fstream>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "autotune/answer/choose.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/frameworks.h"
#include "autotune/problem/algorithm.h"
#include "autotune/records/records.h"
#include "autotune/records/revision.h"
#include "autotune/search/confirm.h"
#include "autotune/search/recording.h"
#include "autotune/search/search.h"
#include "server/jobs/stored_hints.h"
#include "storage/sqlite/neighbours.h"

namespace autotune {
namespace {

// Ends a search whose job is cancelled.
class Cancellable : public ProfilerWrapper {
 public:
  Cancellable(Profiler& inner, std::function<bool()> cancelled)
      : ProfilerWrapper(inner), cancelled_(std::move(cancelled)) {}

  absl::StatusOr<Listing> List(double wait_s) override {
    return cancelled_() ? JobCancelled() : ProfilerWrapper::List(wait_s);
  }
  absl::StatusOr<bool> Ready(const v1::Candidate& candidate, double wait_s) override {
    return cancelled_() ? JobCancelled() : ProfilerWrapper::Ready(candidate, wait_s);
  }
  absl::StatusOr<std::vector<Outcome>> Time(absl::Span<const Trial> batch,
                                            wire::Pattern pattern) override {
    return cancelled_() ? JobCancelled() : ProfilerWrapper::Time(batch, pattern);
  }
  absl::StatusOr<Outcome> Check(const v1::Candidate& candidate) override {
    return cancelled_() ? JobCancelled() : ProfilerWrapper::Check(candidate);
  }

 private:
  std::function<bool()> cancelled_;
};

void SaveRecording(const std::filesystem::path& folder, const v1::Recording& recording) {
  const std::filesystem::path path =
      folder / absl::StrCat(absl::ToUnixNanos(absl::Now()), ".binpb");
  std::ofstream file(path, std::ios::binary);
  if (!recording.SerializeToOstream(&file) || !file.flush()) {
    spdlog::warn("cannot write {}", Printable(path.string()));
  }
}

absl::Status WhyNothingPassed(const v1::TuningResult& result) {
  if (result.failures().empty()) {
    return result.coverage().cut_short()
               ? absl::DeadlineExceededError("no candidate ran within the budget")
               : CannotRun("its library offers no algorithm");
  }
  return absl::AbortedError(absl::StrCat("no candidate passed: ", result.coverage().failed(),
                                         " failed, the first since ", result.failures(0).reason()));
}

void CountTuning(Monitor& monitor, const ScopedProblem& scoped,
                 const absl::StatusOr<v1::TuningResult>& result, absl::Duration took) {
  const v1::Answer answer = result.ok() ? AnswerFrom(scoped, *result, {}, {}, v1::SOURCE_MEASURED)
                                        : WithError({}, result.status());
  v1::DaemonStats::Event event;
  event.set_problem(scoped.problem.name().empty() ? scoped.problem.Summary()
                                                  : scoped.problem.name());
  event.set_failed(!result.ok());
  event.set_text(answer.has_error() ? answer.error() : answer.description());
  event.set_time_us(answer.time_us());
  if (answer.has_default_time_us()) event.set_speedup(answer.default_time_us() / answer.time_us());
  monitor.CountTuning(std::move(event), took);
}

}  // namespace

absl::Status Measurer::AddTrials(RemoteDevice& device, const ScopedProblem& scoped,
                                 const v1::SearchOptions& search, v1::TuningResult& result) {
  const ResultKey& key = scoped.scope.key;
  const auto profile = [&](const Problem& problem, const auto& body) {
    return device.Profile(
        {problem, v1::EFFORT_QUICK, BudgetOf(search), key.cache_state, key.library},
        [&](Profiler& profiler) {
          Cancellable outer(profiler, [&] { return scheduler_.IsCancelled(key); });
          return body(outer);
        });
  };
  absl::Status status = TimePlainCalls(scoped.problem, profile, result);
  if (status.ok()) status = frameworks::AddTrials(scoped.problem, profile, result);
  if (status.ok() || absl::IsCancelled(status)) return status;
  // The result is as good as ever for every other caller.
  spdlog::warn("{}: {} is not tried as programs call it: {}", device.name(), key.problem,
               std::string(status.message()));
  return absl::OkStatus();
}

absl::StatusOr<v1::TuningResult> Measurer::Measure(RemoteDevice& device,
                                                   const ScopedProblem& scoped,
                                                   const v1::SearchOptions& search,
                                                   const std::optional<v1::TuningResult>& twin) {
  const ResultKey& key = scoped.scope.key;
  const v1::CacheState cache_state = key.cache_state;
  v1::TuningResult result;
  v1::Recording recording;
  const auto body = [&](Profiler& profiler) -> absl::Status {
    Recorder recorder(profiler, recording);
    Cancellable outer(options_.record_folder.empty() ? profiler : recorder,
                      [&] { return scheduler_.IsCancelled(key); });
    const auto report = [&](const v1::Progress& progress) { scheduler_.Report(key, progress); };
    ASSIGN_OR_RETURN(result,
                     twin ? Confirm(outer, *twin, search, report) : Search(outer, search, report));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(device.Profile({scoped.problem,
                                  twin ? v1::EFFORT_QUICK : EffortOf(search),
                                  BudgetOf(search),
                                  cache_state,
                                  key.library,
                                  {search.hints().begin(), search.hints().end()}},
                                 body));
  *recording.mutable_problem() = *result.mutable_problem() = scoped.problem.proto();
  *recording.mutable_device() = *result.mutable_device() = device.description();
  recording.set_cache_state(cache_state);
  if (!options_.record_folder.empty()) SaveRecording(options_.record_folder, recording);

  for (const v1::Failure& failure : result.failures()) {
    const bool routine =
        failure.kind() == v1::Failure::KNOWN_BAD || failure.kind() == v1::Failure::REFUSED ||
        failure.kind() == v1::Failure::OUT_OF_MEMORY || failure.kind() == v1::Failure::TOO_SLOW;
    if (!routine) monitor_.CountFaultyCandidates(1);
    spdlog::log(routine ? spdlog::level::debug : spdlog::level::warn, "{}: algorithm {} is {}: {}",
                device.name(), AlgorithmKey(failure.algorithm()),
                v1::Failure::Kind_Name(failure.kind()), failure.reason());
  }
  if (result.kept().empty()) return WhyNothingPassed(result);
  if (key.library == kCublasLt) RETURN_IF_ERROR(AddTrials(device, scoped, search, result));
  *result.mutable_library() = scoped.scope.device.libraries(0);
  result.set_cache_state(cache_state);
  result.set_tuned_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  result.set_tuned_by(absl::StrCat(options_.daemon, " ", device.name()));
  result.set_id(NewResultId());
  return result;
}

absl::StatusOr<Tuned> Measurer::Run(RemoteDevice& device, const v1::Job& job) {
  absl::StatusOr<Problem> problem = Problem::Create(job.problem());
  if (!problem.ok()) return Tuned{problem.status()};
  const ScopedProblem scoped{*std::move(problem), {KeyOf(job), job.device()}};
  const std::string& key = scoped.problem.key();
  ASSIGN_OR_RETURN(const std::optional<v1::TuningResult> stored,
                   committer_.Standing(scoped.scope.key));
  if (stored && !NeedsMeasuring(job, *stored)) return Tuned{*stored, false};

  std::optional<v1::TuningResult> twin;
  if (job.replaces().empty() && EffortOf(job.search()) == v1::EFFORT_FULL) {
    ASSIGN_OR_RETURN(const auto twins, TwinsOf(store_, scoped.problem, scoped.scope.key));
    const auto full = std::ranges::find_if(twins, [&](const v1::TuningResult& result) {
      return !WantsFullerSearch(result, job.search());
    });
    if (full != twins.end()) twin = *full;
  }
  v1::SearchOptions search = job.search();
  if (search.race_in_family() && !stored && !twin) {
    ASSIGN_OR_RETURN(const bool known,
                     IsInSearchedFamily(store_, scoped.problem, scoped.scope.key));
    if (known) search.set_short_race(true);
  }
  spdlog::info("{}: tuning {}{}", device.name(), key,
               twin ? ", from its result at another alignment" : "");
  if (!twin) {
    ASSIGN_OR_RETURN(search,
                     WithStoredHints(store_, scoped.problem, scoped.scope.key, stored, search));
  }
  const absl::Time start = SteadyNow();
  absl::StatusOr<v1::TuningResult> fresh = Measure(device, scoped, search, twin);
  if (!absl::IsCancelled(fresh.status())) CountTuning(monitor_, scoped, fresh, SteadyNow() - start);
  if (!fresh.ok()) {
    spdlog::warn("{}: {}: {}", device.name(), key, std::string(fresh.status().message()));
    return Tuned{fresh.status()};
  }
  if (stored && device.heeds_load() && GainsDisagree(*stored, *fresh))
    fresh->mutable_coverage()->set_noisy(true);
  if (stored) fresh = NextRevision(*stored, *std::move(fresh), job.replaces() == stored->id());

  v1::Record record;
  *record.mutable_result() = *fresh;
  const absl::StatusOr<v1::Record> standing = committer_.Commit(std::move(record));
  if (!standing.ok()) {
    spdlog::error("{}: {}", key, std::string(standing.status().message()));
    return standing.status();
  }
  const v1::TuningResult& result = standing->result();
  if (result.id() != fresh->id()) {
    spdlog::info("{}: the result of {} came first, and stands", device.name(),
                 Printable(result.tuned_by()));
    return Tuned{result};
  }
  spdlog::info(
      "{}: stored revision {}{} after {:.1f} s: {} of {} candidates measured, the best in {}",
      device.name(), result.revision(), result.provisional() ? ", provisional," : "",
      result.coverage().search_s(), result.coverage().measured(), result.coverage().found(),
      FormatTime(result.kept(0).time_us()));
  if (result.coverage().noisy()) {
    spdlog::warn("{}: it was busy, so the result is noisy", device.name());
  }
  if (const absl::Status noted = remeasurer_.Note(result); !noted.ok()) {
    spdlog::error("{}: {}", key, std::string(noted.message()));
  }
  return Tuned{result};
}

}  // namespace autotune
