#include "server/tuning.h"

#include <spdlog/spdlog.h>
#include <unistd.h>

#include <array>
#include <fstream>
#include <optional>
#include <utility>

#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/choose.h"
#include "autotune/search/recording.h"
#include "autotune/search/search.h"

namespace autotune {
namespace {

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return Printable(name.data());
}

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

absl::StatusOr<v1::TuningResult> Measure(RemoteDevice& device,
                                         const std::filesystem::path& record_folder,
                                         const Question& question, const v1::SearchOptions& search,
                                         const ProgressCallback& on_progress) {
  const v1::CacheState cache_state = question.scope.key.cache_state;
  v1::TuningResult result;
  v1::Recording recording;
  RETURN_IF_ERROR(device.Profile(question.problem, cache_state, search.effort(), BudgetOf(search),
                                 [&](Profiler& profiler) -> absl::Status {
                                   Recorder recorder(profiler, recording);
                                   ASSIGN_OR_RETURN(
                                       result, Search(record_folder.empty() ? profiler : recorder,
                                                      search, on_progress));
                                   return absl::OkStatus();
                                 }));
  *recording.mutable_problem() = *result.mutable_problem() = question.problem.proto();
  *recording.mutable_device() = *result.mutable_device() = device.description();
  recording.set_cache_state(cache_state);
  if (!record_folder.empty()) SaveRecording(record_folder, recording);

  for (const v1::Failure& failure : result.failures()) {
    const bool routine =
        failure.kind() == v1::Failure::KNOWN_BAD || failure.kind() == v1::Failure::REFUSED;
    spdlog::log(routine ? spdlog::level::debug : spdlog::level::warn, "{}: algorithm {} is {}: {}",
                device.name(), AlgorithmKey(failure.algorithm()),
                v1::Failure::Kind_Name(failure.kind()), failure.reason());
  }
  if (result.kept().empty()) return WhyNothingPassed(result);
  *result.mutable_library() = question.scope.device.libraries(0);
  result.set_cache_state(cache_state);
  result.set_tuned_at_unix_s(absl::ToUnixSeconds(absl::Now()));
  result.set_tuned_by(absl::StrCat(HostName(), " ", device.name()));
  return result;
}

}  // namespace

absl::StatusOr<Tuned> RunTuning(Store& store, RemoteDevice& device,
                                const std::filesystem::path& record_folder,
                                const Question& question, const v1::SearchOptions& search,
                                const ProgressCallback& on_progress) {
  const std::string& key = question.problem.key();
  ASSIGN_OR_RETURN(const std::optional<v1::TuningResult> stored, store.Latest(question.scope.key));
  if (stored && !WantsFullerSearch(*stored, search)) return Tuned{*stored, false};

  spdlog::info("{}: tuning {}", device.name(), key);
  absl::StatusOr<v1::TuningResult> fresh =
      Measure(device, record_folder, question, search, on_progress);
  if (!fresh.ok())
    spdlog::warn("{}: {}: {}", device.name(), key, std::string(fresh.status().message()));
  if (stored && !(fresh.ok() && Supersedes(*fresh, *stored))) return Tuned{*stored, false};
  if (!fresh.ok()) return Tuned{fresh.status()};

  fresh->set_repeated_for_noise(stored && stored->coverage().noisy());
  fresh = store.Append(*std::move(fresh));
  if (!fresh.ok()) {
    spdlog::error("{}: {}", key, std::string(fresh.status().message()));
    return fresh.status();
  }
  spdlog::info(
      "{}: stored revision {} after {:.1f} s: {} of {} candidates measured, the best in {}",
      device.name(), fresh->revision(), fresh->coverage().search_s(), fresh->coverage().measured(),
      fresh->coverage().found(), FormatTime(fresh->kept(0).time_us()));
  return Tuned{*std::move(fresh)};
}

}  // namespace autotune
