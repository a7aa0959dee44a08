#include "autotune/supervisor/remote_profiler.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/time/clock.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"
#include "autotune/search/search.h"

namespace autotune {
namespace {

// This limit covers starting a worker, allocating, and compiling.
constexpr absl::Duration kSetUpTimeout = absl::Seconds(120);
constexpr int kLoadAttempts = 3;
// The worker is asked this often about the plans that it builds ahead.
constexpr double kPollS = 0.02;
// These limit one tuning's wait for a quiet device. It is short, since a noisy result is redone.
constexpr double kLongestWaitS = 2;
constexpr double kWaitShare = 0.1;
constexpr double kRetakeShare = 0.2;
// This rate is far below what any device fills and compares in a second.
constexpr double kCheckedBytesPerSecond = 5e6;
// These rates are below those of a reference kernel on a busy core, and of a kernel on one SM.
constexpr double kSlowestCpuFlops = 1e6;
constexpr double kSlowestGpuFlops = 1e9;
// A GPU kernel that is worth having is far faster than this.
constexpr double kSlowestLeaderFlops = 2e10;
// Time lost to faults extends the budget by up to its own length, or by this much if that is more.
constexpr double kLeastLostLimitS = 30;
// Queued work and a batch get these shares of the hang timeout. A batch that takes longer blames
// nobody, so its limit can be tight although it includes the loading of kernels.
constexpr double kDeviceShare = 0.1;
constexpr double kBatchShare = 0.2;
constexpr absl::Duration kReloadTime = absl::Milliseconds(250);
// A sample is repeated to cover at most this long, in bursts and without a pause.
constexpr double kLongestBurstUs = 500;
constexpr double kSustainedSampleUs = 25'000;

// Returns whether the failure costs a worker.
bool EndsWorker(const v1::Failure& failure) {
  const v1::Failure::Kind kind = failure.kind();
  return kind == v1::Failure::DEVICE_FAULT || kind == v1::Failure::CRASHED ||
         kind == v1::Failure::HUNG || kind == v1::Failure::TOO_SLOW ||
         kind == v1::Failure::OUT_OF_BOUNDS;
}

}  // namespace

absl::StatusOr<v1::Vitals> InspectThrough(WorkerProcess& runner) {
  wire::Request request;
  request.mutable_inspect();
  ASSIGN_OR_RETURN(const wire::Reply reply, runner.Ask(request, kSetUpTimeout));
  return reply.vitals();
}

RemoteProfiler::RemoteProfiler(WorkerProcess& lister, WorkerProcess& runner, Quarantine& quarantine,
                               ProfileRequest request)
    : runner_(runner),
      quarantine_(quarantine),
      request_(std::move(request)),
      candidates_(lister, request_.problem, request_.device, request_.effort,
                  kScreenShare * request_.budget_s, request_.hints) {}

RemoteProfiler::~RemoteProfiler() {
  if (!loaded_ || !runner_.Running()) return;
  wire::Request unload;
  unload.mutable_load();
  // Unloading waits for the compiler. Past this, a new worker is the quicker way.
  runner_.Call(unload, ahead_.building() ? absl::Seconds(1) : request_.hang_timeout).IgnoreError();
}

double RemoteProfiler::ElapsedSeconds() const {
  return absl::ToDoubleSeconds(SteadyNow() - start_) - lost_s_;
}

// Past the limit, faults do count against the budget, so that a search always ends.
void RemoteProfiler::LoseTimeSince(absl::Time start) {
  lost_s_ = std::min(lost_s_ + absl::ToDoubleSeconds(SteadyNow() - start),
                     std::max(request_.budget_s, kLeastLostLimitS));
}

absl::Status RemoteProfiler::Load() {
  if (runner_.Running() && loaded_) return absl::OkStatus();
  if (loaded_ && ahead_.building()) builds_ahead_ = false;
  loaded_ = false;
  built_.clear();
  ++workers_;
  ahead_.Restart();
  const absl::Cleanup note_loss = [this, start = SteadyNow()] {
    if (std::exchange(restarting_, false)) LoseTimeSince(start);
  };
  wire::Request request;
  *request.mutable_load()->mutable_problem() = request_.problem.proto();
  request.mutable_load()->set_library(request_.device.libraries(0).name());
  request.mutable_load()->set_cache_state(request_.cache_state);
  for (int attempt = 1;; ++attempt) {
    const absl::StatusOr<wire::Reply> reply = runner_.Call(request, kSetUpTimeout);
    if (reply.ok()) {
      loaded_ = ErrorOf(*reply).ok();
      return ErrorOf(*reply);
    }
    if (absl::IsCancelled(reply.status())) return reply.status();
    if (!absl::IsAborted(reply.status()) || attempt == kLoadAttempts) {
      return absl::UnavailableError(
          absl::StrCat("cannot load the problem: ", reply.status().message()));
    }
  }
}

absl::Status RemoteProfiler::KeepBuilding() {
  RETURN_IF_ERROR(Load());
  if (!builds_ahead_) return absl::OkStatus();
  // After the screen, a new worker needs only the plans that are in the race.
  const bool racing = ElapsedSeconds() > kScreenShare * request_.budget_s;
  const double within_s = (racing ? 1 : kScreenShare) * request_.budget_s - ElapsedSeconds();
  const absl::StatusOr<wire::Reply> reply =
      runner_.Call(ahead_.NextRequest(within_s, racing), kSetUpTimeout);
  next_poll_s_ = ElapsedSeconds() + kPollS;
  if (reply.ok()) ahead_.Note(*reply);
  // The next Load finds that the worker has gone.
  return absl::IsCancelled(reply.status()) ? reply.status() : absl::OkStatus();
}

absl::StatusOr<Listing> RemoteProfiler::List(double wait_s) {
  ASSIGN_OR_RETURN(Listing listing, candidates_.Next(wait_s));
  for (const v1::Candidate& candidate : listing.candidates) {
    if (candidate.runtime_compiled() && !candidate.has_known_bad())
      ahead_.Add(candidate.algorithm());
  }
  if (ahead_.has_news()) RETURN_IF_ERROR(KeepBuilding());
  return listing;
}

absl::StatusOr<bool> RemoteProfiler::Ready(const v1::Candidate& candidate, double wait_s) {
  const std::string key = AlgorithmKey(candidate.algorithm());
  // Without building ahead, the GPU idles during a build, so build only when nothing else can run.
  if (!builds_ahead_) return wait_s > 0;
  // A search goes on past this only while it has no answer, and nothing is built ahead any more.
  if (ahead_.Built(key) || ElapsedSeconds() > kScreenShare * request_.budget_s + kPollS)
    return true;
  absl::SleepFor(absl::Seconds(wait_s));
  if (ElapsedSeconds() >= next_poll_s_) RETURN_IF_ERROR(KeepBuilding());
  return ahead_.Built(key);
}

absl::StatusOr<wire::Reply> RemoteProfiler::Exchange(const wire::Request& request,
                                                     absl::Duration timeout) {
  const absl::Time start = SteadyNow();
  absl::StatusOr<wire::Reply> reply = runner_.Call(request, timeout);
  if (!reply.ok() || reply->exiting()) {
    loaded_ = false;
    restarting_ = true;
    LoseTimeSince(start);
  }
  if (absl::IsAborted(reply.status()) || absl::IsDeadlineExceeded(reply.status())) {
    wire::Reply lost;
    v1::Failure& failure = *lost.mutable_failure();
    failure.set_kind(absl::IsAborted(reply.status()) ? v1::Failure::CRASHED : v1::Failure::HUNG);
    failure.set_reason(std::string(reply.status().message()));
    return lost;
  }
  if (reply.ok()) RETURN_IF_ERROR(ErrorOf(*reply));
  return reply;
}

absl::Duration RemoteProfiler::SlowestHonestRun() const {
  return absl::Seconds(request_.problem.Flops() / (OnGpu() ? kSlowestGpuFlops : kSlowestCpuFlops));
}

absl::Duration RemoteProfiler::FillingTime() const {
  return absl::Seconds(static_cast<double>(request_.problem.TensorBytes()) /
                       kCheckedBytesPerSecond / (OnGpu() ? 200 : 1));
}

absl::Duration RemoteProfiler::Allowance(absl::Span<const Trial> batch,
                                         wire::Pattern pattern) const {
  const double least_us = pattern == wire::SUSTAINED ? kSustainedSampleUs : kLongestBurstUs;
  // With no leader to compare it with, a run on a CPU may take the whole budget.
  const absl::Duration first_run =
      std::min(absl::Seconds(request_.budget_s),
               OnGpu() && std::isinf(fastest_us_)
                   ? absl::Seconds(request_.problem.Flops() / kSlowestLeaderFlops)
                   : 100 * absl::Microseconds(fastest_us_));
  absl::Duration allowance;
  for (const auto& [candidate, runs] : batch) {
    const auto known = warm_ups_.find(AlgorithmHash(candidate->algorithm()));
    allowance +=
        known != warm_ups_.end()
            ? absl::Microseconds(std::max(known->second.time_us, least_us)) * 10 * (runs + 1)
            : first_run;
  }
  return allowance;
}

wire::Request RemoteProfiler::RequestFor(absl::Span<const Trial> batch,
                                         wire::Pattern pattern) const {
  wire::Request request;
  wire::Request::Measure& measure = *request.mutable_measure();
  for (const auto& [candidate, runs] : batch) {
    wire::Request::Measure::Trial& trial = *measure.add_trials();
    *trial.mutable_algorithm() = candidate->algorithm();
    trial.set_runs(runs);
    if (const auto known = warm_ups_.find(AlgorithmHash(candidate->algorithm()));
        known != warm_ups_.end())
      trial.set_warm_up_us(known->second.time_us);
  }
  measure.set_pattern(pattern);
  if (std::isfinite(fastest_us_)) measure.set_leader_us(fastest_us_);
  measure.set_device_limit_s(absl::ToDoubleSeconds(kDeviceShare * request_.hang_timeout +
                                                   FillingTime() + Allowance(batch, pattern)));
  return request;
}

absl::StatusOr<wire::Reply> RemoteProfiler::RunAlone(const Trial& trial,
                                                     const wire::Request& request) {
  const auto crashed = [](const wire::Reply& reply) {
    return reply.failure().kind() == v1::Failure::CRASHED;
  };
  RETURN_IF_ERROR(Load());
  if (ahead_.has_news()) {
    RETURN_IF_ERROR(KeepBuilding());
    RETURN_IF_ERROR(Load());
  }
  const bool building = ahead_.building();
  ASSIGN_OR_RETURN(wire::Reply reply, RunOnce(trial, request));
  if (building && crashed(reply)) {
    // A new worker builds nothing until it is told to, so a second crash is the candidate's own.
    RETURN_IF_ERROR(Load());
    ASSIGN_OR_RETURN(reply, RunOnce(trial, request));
    builds_ahead_ = crashed(reply);
  }
  if (!reply.has_failure()) return reply;
  const v1::AlgorithmProto& algorithm = trial.candidate->algorithm();
  ahead_.Drop(AlgorithmKey(algorithm));
  if (EndsWorker(reply.failure()))
    quarantine_.NoteFault(algorithm, reply.failure().kind() != v1::Failure::TOO_SLOW);
  return reply;
}

absl::StatusOr<wire::Reply> RemoteProfiler::RunOnce(const Trial& trial,
                                                    const wire::Request& request) {
  const v1::AlgorithmProto& algorithm = trial.candidate->algorithm();
  // Compiling is apart from running, so that the limit on a run can be tight.
  if (trial.candidate->runtime_compiled() && built_.insert(AlgorithmKey(algorithm)).second) {
    wire::Request build;
    *build.mutable_build() = algorithm;
    ahead_.Use(AlgorithmKey(algorithm));
    ASSIGN_OR_RETURN(wire::Reply reply, Exchange(build, kSetUpTimeout));
    if (reply.has_failure()) return reply;
  }
  const absl::Time start = SteadyNow();
  ASSIGN_OR_RETURN(wire::Reply reply,
                   Exchange(request, request_.hang_timeout + FillingTime() +
                                         Allowance({trial}, request.measure().pattern())));
  if (reply.failure().kind() == v1::Failure::HUNG &&
      (disturbed_ || (!warm_ups_.contains(AlgorithmHash(algorithm)) &&
                      SteadyNow() - start < SlowestHonestRun()))) {
    reply.mutable_failure()->set_kind(v1::Failure::TOO_SLOW);
  }
  return reply;
}

// The library's first pick always gets its turn, since a program would run it.
std::optional<v1::Failure> RemoteProfiler::Quarantined(const Trial& trial) const {
  const v1::Candidate& candidate = *trial.candidate;
  if (trial.runs > 0 || (candidate.has_heuristic_rank() && candidate.heuristic_rank() == 0))
    return std::nullopt;
  std::optional<std::string> objection = quarantine_.Objection(candidate.algorithm());
  if (!objection) return std::nullopt;
  v1::Failure failure;
  failure.set_kind(v1::Failure::KNOWN_BAD);
  failure.set_reason(*std::move(objection));
  return failure;
}

Outcome RemoteProfiler::OutcomeOf(const Trial& trial, const wire::Reply::Timing& timing) {
  Outcome outcome{.samples_us = {timing.samples_us().begin(), timing.samples_us().end()},
                  .noisy = timing.noisy() && !request_.ignore_load,
                  .includes_launch = timing.includes_launch()};
  const v1::AlgorithmProto& algorithm = trial.candidate->algorithm();
  if (timing.has_failure()) {
    outcome.failure = timing.failure();
  } else if (trial.runs == 0) {
    warm_ups_[AlgorithmHash(algorithm)] = {outcome.samples_us.at(0), workers_};
    quarantine_.NoteSuccess(algorithm);
  }
  if (trial.candidate->runtime_compiled() &&
      (outcome.failure || (trial.runs == 0 && outcome.samples_us[0] > 2 * fastest_us_))) {
    ahead_.Drop(AlgorithmKey(algorithm));
  }
  return outcome;
}

absl::StatusOr<Outcome> RemoteProfiler::TimeAlone(const Trial& trial, wire::Pattern pattern) {
  if (std::optional<v1::Failure> failure = Quarantined(trial)) return Outcome{.failure = failure};
  ASSIGN_OR_RETURN(const wire::Reply reply, RunAlone(trial, RequestFor({trial}, pattern)));
  return reply.has_failure() ? Outcome{.failure = reply.failure()}
                             : OutcomeOf(trial, reply.timings(0));
}

absl::StatusOr<std::vector<Outcome>> RemoteProfiler::TimeTogether(absl::Span<const Trial> batch,
                                                                  wire::Pattern pattern) {
  absl::Duration timeout =
      kBatchShare * request_.hang_timeout + FillingTime() + Allowance(batch, pattern);
  // A new worker has to build and load every plan again. Otherwise one restart would cause the
  // next.
  for (const Trial& trial : batch) {
    const auto known = warm_ups_.find(AlgorithmHash(trial.candidate->algorithm()));
    if (known != warm_ups_.end() && std::exchange(known->second.worker, workers_) != workers_)
      timeout += kReloadTime;
  }
  ASSIGN_OR_RETURN(const wire::Reply reply, Exchange(RequestFor(batch, pattern), timeout));
  std::vector<Outcome> outcomes;
  outcomes.reserve(reply.timings_size());
  for (int i = 0; i < reply.timings_size(); ++i)
    outcomes.push_back(OutcomeOf(batch[i], reply.timings(i)));
  return outcomes;
}

absl::StatusOr<std::vector<Outcome>> RemoteProfiler::TimeOnce(absl::Span<const Trial> batch,
                                                              wire::Pattern pattern) {
  RETURN_IF_ERROR(Load());
  std::vector<std::optional<Outcome>> known(batch.size());
  std::vector<Trial> together;
  std::vector<size_t> places;
  for (size_t i = 0; i < batch.size(); ++i) {
    const v1::Candidate& candidate = *batch[i].candidate;
    if (Quarantined(batch[i]) ||
        (candidate.runtime_compiled() && !built_.contains(AlgorithmKey(candidate.algorithm())))) {
      continue;
    }
    together.push_back(batch[i]);
    places.push_back(i);
  }
  if (together.size() > 1) {
    ASSIGN_OR_RETURN(std::vector<Outcome> outcomes, TimeTogether(together, pattern));
    for (size_t i = 0; i < outcomes.size(); ++i) known[places[i]] = std::move(outcomes[i]);
  }
  std::vector<Outcome> outcomes(batch.size());
  for (size_t i = 0; i < batch.size(); ++i) {
    ASSIGN_OR_RETURN(outcomes[i], known[i] ? *std::move(known[i]) : TimeAlone(batch[i], pattern));
  }
  return outcomes;
}

absl::StatusOr<std::vector<Outcome>> RemoteProfiler::Time(absl::Span<const Trial> batch,
                                                          wire::Pattern pattern) {
  std::vector<Outcome> outcomes(batch.size());
  std::vector<Trial> trials(batch.begin(), batch.end());
  std::vector<size_t> places(batch.size());
  std::iota(places.begin(), places.end(), 0);
  // A new disturbance may pass at once, so the second try has no wait before it. The third is last.
  for (int attempt = disturbed_ ? 2 : 1;; ++attempt) {
    const double start_s = ElapsedSeconds();
    ASSIGN_OR_RETURN(std::vector<Outcome> taken, TimeOnce(trials, pattern));
    const double each_s = (ElapsedSeconds() - start_s) / static_cast<double>(trials.size());
    if (std::ranges::any_of(taken, [](const Outcome& outcome) { return !outcome.failure; }))
      disturbed_ = std::ranges::any_of(taken, &Outcome::noisy);
    for (size_t i = 0; i < taken.size(); ++i) outcomes[places[i]] = std::move(taken[i]);
    std::erase_if(places, [&](size_t place) { return !outcomes[place].noisy; });
    const double again_s = each_s * static_cast<double>(places.size());
    // A pause would undo a sustained run.
    if (places.empty() || pattern == wire::SUSTAINED || attempt == 3 ||
        retaken_s_ + again_s > kRetakeShare * request_.budget_s ||
        ElapsedSeconds() + again_s > request_.budget_s) {
      return outcomes;
    }
    if (attempt == 2) {
      ASSIGN_OR_RETURN(const bool quiet, AwaitQuiet());
      if (!quiet) return outcomes;
    }
    retaken_s_ += again_s;
    trials.clear();
    for (const size_t place : places) trials.push_back(batch[place]);
  }
}

absl::StatusOr<bool> RemoteProfiler::AwaitQuiet() {
  const double start_s = ElapsedSeconds();
  const double end_s =
      std::min(start_s + std::min(kLongestWaitS, kWaitShare * request_.budget_s) - waited_s_,
               request_.budget_s);
  bool quiet = false;
  while (!quiet && ElapsedSeconds() < end_s) {
    const absl::StatusOr<v1::Vitals> vitals = InspectThrough(runner_);
    if (absl::IsCancelled(vitals.status())) return vitals.status();
    // Whatever else went wrong shows again in the next run.
    quiet = !vitals.ok() || !vitals->busy();
    if (!quiet) absl::SleepFor(absl::Milliseconds(20));
  }
  waited_s_ += ElapsedSeconds() - start_s;
  return quiet;
}

absl::StatusOr<Outcome> RemoteProfiler::Check(const v1::Candidate& candidate) {
  wire::Request request;
  *request.mutable_check() = candidate;
  // A check launches its candidate up to 32 times.
  ASSIGN_OR_RETURN(const wire::Reply reply, RunAlone({&candidate, 32}, request));
  if (reply.has_failure()) return Outcome{.failure = reply.failure()};
  if (const auto known = warm_ups_.find(AlgorithmHash(candidate.algorithm()));
      known != warm_ups_.end())
    fastest_us_ = std::min(fastest_us_, known->second.time_us);
  return Outcome();
}

}  // namespace autotune
