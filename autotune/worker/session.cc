#include "autotune/worker/session.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "autotune/base/parallel.h"
#include "autotune/base/status.h"
#include "autotune/problem/algorithm.h"

namespace autotune {

absl::StatusOr<std::unique_ptr<Session>> Session::Open(Backend& backend, const Problem& problem,
                                                       const std::string& library,
                                                       v1::CacheState cache_state) {
  ASSIGN_OR_RETURN(const Backend::Hardware hardware, backend.Acquire());
  std::unique_ptr<Session> session(new Session());
  session->device_ = hardware.device;
  session->timer_ = hardware.timer;
  session->cache_state_ = cache_state;
  ASSIGN_OR_RETURN(session->planner_, backend.Open(problem, library));
  // Cores are left for the thread that measures, and for the daemon.
  session->builder_ =
      std::make_unique<PlanBuilder>(*session->planner_, std::clamp(AvailableCores() - 2, 1, 32));
  auto verifier = verify::Verifier::Create(problem, *hardware.device);
  if (absl::IsResourceExhausted(verifier.status()))
    return At("too big for the device", verifier.status());
  ASSIGN_OR_RETURN(session->verifier_, std::move(verifier));
  return session;
}

absl::StatusOr<Session::Built*> Session::Find(const v1::AlgorithmProto& algorithm) {
  const auto [entry, is_new] = built_.try_emplace(AlgorithmKey(algorithm));
  Built& built = entry->second;
  if (is_new) built.plan = builder_->Take(algorithm);
  RETURN_IF_ERROR(built.plan.status());
  // Callers allocate what the stored algorithm says, and no library compares the sizes.
  const uint64_t needed = (*built.plan)->WorkspaceBytes();
  if (needed > algorithm.workspace_size().value()) {
    return absl::FailedPreconditionError(
        absl::StrCat("its plan needs ", needed, " bytes of workspace, but it was listed with ",
                     algorithm.workspace_size().value()));
  }
  return &built;
}

// A sweep runs a million plans once each, so the idle ones are dropped. The plans that compile at
// run time are far fewer than the limit.
void Session::DropIdlePlans() {
  constexpr size_t kMostIdlePlans = 50'000;
  if (built_.size() < most_built_ + kMostIdlePlans) return;
  absl::erase_if(built_, [](const auto& entry) { return !entry.second.contends; });
  most_built_ = built_.size();
}

absl::StatusOr<std::vector<absl::StatusOr<Timing>>> Session::Measure(
    const wire::Request::Measure& request) {
  DropIdlePlans();
  std::vector<absl::StatusOr<Timing>> timings(request.trials_size());
  std::vector<Timer::Job> jobs;
  std::vector<int> trial_of_job;
  for (int i = 0; i < request.trials_size(); ++i) {
    const wire::Request::Measure::Trial& trial = request.trials(i);
    const absl::StatusOr<Built*> built = Find(trial.algorithm());
    if (!built.ok()) {
      timings[i] = built.status();
      continue;
    }
    (*built)->contends |= trial.runs() > 0;
    jobs.push_back({(*built)->plan->get(), &(*built)->notes,
                    trial.algorithm().workspace_size().value(), trial.runs(), trial.warm_up_us()});
    trial_of_job.push_back(i);
  }

  Timer::Conditions conditions{.tensor_bytes = verifier_->TensorBytes(),
                               .cache_state = cache_state_,
                               .pattern = request.pattern(),
                               .leader_us = request.leader_us()};
  if (request.device_limit_s() > 0)
    conditions.device_limit = absl::Seconds(request.device_limit_s());
  const int wanted =
      request.pattern() == wire::SINGLE || cache_state_ == v1::CACHE_WARM
          ? 1
          : timer_->CopiesWanted(absl::c_accumulate(conditions.tensor_bytes, int64_t{0}));
  // The jobs share one workspace. If the largest does not fit, only that job fails.
  absl::StatusOr<std::vector<Buffers>> copies;
  while (!jobs.empty()) {
    const auto largest = std::ranges::max_element(jobs, {}, &Timer::Job::workspace_bytes);
    copies = verifier_->ForTiming(largest->workspace_bytes, wanted);
    if (!absl::IsResourceExhausted(copies.status())) break;
    const auto trial = trial_of_job.begin() + (largest - jobs.begin());
    timings[*trial] = copies.status();
    trial_of_job.erase(trial);
    jobs.erase(largest);
  }
  if (!jobs.empty()) {
    RETURN_IF_ERROR(copies.status());
    conditions.copies = *copies;
    ASSIGN_OR_RETURN(std::vector<absl::StatusOr<Timing>> timed, timer_->Time(jobs, conditions));
    for (size_t job = 0; job < jobs.size(); ++job)
      timings[trial_of_job[job]] = std::move(timed[job]);
  }
  if (!std::ranges::all_of(timings, [](const auto& timing) { return timing.ok(); }))
    RETURN_IF_ERROR(CheckDevice());
  for (const absl::StatusOr<Timing>& timing : timings) {
    if (absl::IsDataLoss(timing.status())) return timing.status();
  }
  return timings;
}

absl::StatusOr<verify::Verifier::Verdict> Session::Check(const v1::Candidate& candidate) {
  ASSIGN_OR_RETURN(Built* const built, Find(candidate.algorithm()));
  return verifier_->Check(candidate,
                          [&](const Buffers& buffers) { return (*built->plan)->Launch(buffers); });
}

}  // namespace autotune
