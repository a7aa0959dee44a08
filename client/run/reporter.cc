#include "client/run/reporter.h"

#include <algorithm>
#include <condition_variable>

#include "autotune/base/clock.h"

namespace autotune::run {
namespace {

constexpr absl::Duration kReportPeriod = absl::Seconds(5);
// A use that has been reported before, and the model, are reported again only this often.
constexpr absl::Duration kRepeatPeriod = absl::Hours(1);
// This limits the problems of one call, and the misses of any report but the last.
constexpr size_t kMostProblems = 1000;

std::string KeyOf(const Asked& asked) {
  return asked.target.SerializeAsString() + asked.problem.key();
}

}  // namespace

void Reporter::Start() {
  thread_ = std::jthread([this](const std::stop_token& stop) { Loop(stop); });
}

void Reporter::Loop(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any never;
  std::unique_lock lock(mutex);
  absl::Time next_report = SteadyNow() + kReportPeriod;
  absl::Time next_model = SteadyNow() + absl::Minutes(1);
  while (!never.wait_for(lock, stop, std::chrono::milliseconds(250),
                         [&] { return stop.stop_requested(); })) {
    const std::set<std::string> gpus = calls_.GpusInUse();
    const bool due = SteadyNow() >= next_report;
    if (due) next_report = SteadyNow() + kReportPeriod;
    // The program never waits for a daemon that has failed, so it is tried again here.
    if (!daemon_.fault().ok() && !(due && daemon_.Reach().ok())) continue;
    // Without the reservation, the misses would be tuned on the program's own GPU.
    const bool safe = (due || gpus != reserved_) && Reserve(gpus);
    if (!due || !safe) continue;
    const Outcome outcome = OutcomeOf(counters_, calls_.calls());
    ReportProblems(outcome, false);
    configs_.ReportHits();
    if (SteadyNow() < next_model) continue;
    next_model = SteadyNow() + kRepeatPeriod;
    ReportModel(outcome);
  }
}

bool Reporter::Reserve(const std::set<std::string>& gpus) {
  if (std::exchange(reserved_, gpus).empty() && gpus.empty()) return true;
  if (!options_.writes) return true;
  v1::ReserveGpusRequest request;
  request.set_holder(holder_);
  request.mutable_uuids()->Assign(gpus.begin(), gpus.end());
  const absl::Status status = daemon_.Ask<v1::ReserveGpusResponse>("ReserveGpus", request).status();
  // A caller that may not reserve may not queue either.
  return status.ok() || absl::IsPermissionDenied(status);
}

// A lookup counts as a hit or a miss, and as a use.
absl::Status Reporter::Send(const std::vector<const Asked*>& batch) {
  const Asked::State state = batch[0]->state;
  v1::LookupRequest request;
  *request.mutable_target() = batch[0]->target;
  *request.mutable_search() = options_.search;
  // A miss gets an answer soon, and a brief tuning a full one later.
  request.mutable_search()->set_race_in_family(state == Asked::kMissed);
  request.set_queue(options_.writes && state != Asked::kTuned);
  for (const Asked* asked : batch) *request.add_problems() = asked->problem;
  auto response = daemon_.Call<v1::LookupResponse>("Lookup", request);
  if (absl::IsPermissionDenied(response.status()) && request.queue()) {
    notes_.Say(absl::StrCat("the misses are not queued: ", response.status().message()));
    request.set_queue(false);
    response = daemon_.Call<v1::LookupResponse>("Lookup", request);
  }
  RETURN_IF_ERROR(response.status());
  if (state == Asked::kMissed)
    queued_ += std::ranges::count_if(response->answers(), &v1::Answer::queued);
  for (const Asked* asked : batch) reported_[KeyOf(*asked)] = {asked->problem.count(), SteadyNow()};
  return absl::OkStatus();
}

void Reporter::ReportProblems(const Outcome& outcome, bool ended) {
  // The misses go first, so that they are tuned first.
  std::map<std::pair<Asked::State, std::string>, std::vector<const Asked*>> batches;
  for (const Asked& asked : outcome.asked) {
    const Reported& before = reported_[KeyOf(asked)];
    if (asked.problem.count() == before.count || SteadyNow() < before.at + kRepeatPeriod) continue;
    // A private daemon has only the program's own GPUs, so its work waits for the program's end.
    if (asked.state != Asked::kTuned && workers_.enabled()) {
      if (!ended) continue;
      workers_.Start();
    }
    std::vector<const Asked*>& batch = batches[{asked.state, asked.target.SerializeAsString()}];
    if (ended || asked.state != Asked::kMissed || batch.size() < kMostProblems)
      batch.push_back(&asked);
  }
  for (const auto& [kind, all] : batches) {
    for (auto next = all.begin(); next != all.end();) {
      const auto first =
          std::exchange(next, next + std::min<ptrdiff_t>(all.end() - next, kMostProblems));
      const absl::Status sent = Send({first, next});
      if (!sent.ok())
        return notes_.Say(
            absl::StrCat("the daemon is not told of uses and misses: ", sent.message()));
    }
  }
}

void Reporter::ReportModel(const Outcome& outcome) {
  v1::Model model = outcome.model;
  for (const v1::SharedTunings& shared : configs_.Totals()) *model.add_shared() = shared;
  if (!options_.writes || (model.calls().empty() && model.shared().empty())) return;
  model.set_name(options_.name);
  const auto put = daemon_.Call<v1::PutModelResponse>("PutModel", model);
  if (!put.ok())
    notes_.Say(absl::StrCat("`report` will not show this run: ", put.status().message()));
}

Outcome Reporter::Finish() {
  thread_ = {};
  Outcome outcome = OutcomeOf(counters_, calls_.calls());
  outcome.model.set_name(options_.name);
  Reserve({});
  ReportProblems(outcome, true);
  configs_.ReportHits();
  ReportModel(outcome);
  return outcome;
}

}  // namespace autotune::run
