#include "client/run/miss_tuner.h"

#include <algorithm>
#include <thread>

#include "autotune/base/clock.h"
#include "autotune/base/text.h"
#include "autotune/problem/search_options.h"

namespace autotune::run {
namespace {

std::string InSeconds(absl::Duration time) {
  return absl::FormatDuration(absl::Ceil(time, absl::Seconds(1)));
}

absl::Status TuneOne(Connection& connection, const v1::TuneRequest& request, absl::Time deadline) {
  absl::Status outcome = absl::InternalError("the daemon gave no answer");
  RETURN_IF_ERROR(connection.Stream<v1::TuneEvent>(
      "Tune", request,
      [&](const v1::TuneEvent& event) {
        const v1::Answer& answer = event.answer();
        if (!event.has_answer()) return;
        outcome = answer.has_id() ? absl::OkStatus() : absl::UnknownError(answer.error());
      },
      deadline));
  return outcome;
}

}  // namespace

absl::Duration MissTuner::Left() const {
  return absl::Seconds(options_.tuning_budget_s.value_or(0)) - held_for_ -
         (held_callers_ > 0 ? SteadyNow() - held_since_ : absl::ZeroDuration());
}

bool MissTuner::Begin(const std::string& key, const v1::Target& target, const Problem& problem,
                      const std::optional<wire::OpenDevicesRequest>& workers) {
  const double share_s = shares_.Next(problem, absl::ToDoubleSeconds(Left()));
  if (share_s == 0) {
    notes_.Say("the budget for tuning is spent, so further misses run with the defaults");
    return false;
  }
  v1::TuneRequest request;
  *request.add_problems() = problem.proto();
  *request.mutable_target() = target;
  *request.mutable_search() = options_.search;
  request.mutable_search()->set_budget_s(std::min(share_s, BudgetOf(options_.search)));
  request.mutable_search()->set_race_in_family(true);
  try {
    std::thread([connection = connection_, shared = shared_, key, request, workers,
                 deadline = absl::Now() + Left()] {
      const absl::Status opened =
          workers ? OpenDevices(*connection, *workers).status() : absl::OkStatus();
      absl::Status outcome = opened.ok()
                                 ? TuneOne(*connection, request, deadline)
                                 : At("no worker starts with the program's libraries", opened);
      const std::lock_guard lock(shared->mutex);
      shared->has_no_worker |= !opened.ok();
      shared->outcomes[key] = std::move(outcome);
      shared->changed.notify_all();
    }).detach();
  } catch (const std::system_error&) {
    return false;
  }
  shared_->outcomes[key];
  notes_.Say(absl::StrCat("tuning problem ", shared_->outcomes.size(), ", ", problem.Summary(),
                          " (", InSeconds(Left()), " of the budget left)"));
  return true;
}

bool MissTuner::Tune(const v1::Target& target, const Problem& problem,
                     const std::optional<wire::OpenDevicesRequest>& workers) {
  const std::string key = target.SerializeAsString() + problem.key();
  std::unique_lock lock(shared_->mutex);
  if (stopped_ || (!shared_->outcomes.contains(key) && !Begin(key, target, problem, workers)))
    return false;
  const std::optional<absl::Status>& outcome = shared_->outcomes[key];
  if (held_callers_++ == 0) held_since_ = SteadyNow();
  const auto is_over = [&] { return stopped_ || outcome.has_value(); };
  // A daemon that hangs would look like a long search.
  for (bool reached = true;
       reached && !shared_->changed.wait_for(lock, std::chrono::seconds(2), is_over);) {
    lock.unlock();
    reached = daemon_.Reach().ok();
    lock.lock();
  }
  if (--held_callers_ == 0) held_for_ += SteadyNow() - held_since_;
  if (outcome && !outcome->ok() && !absl::IsDeadlineExceeded(*outcome))
    notes_.Say(absl::StrCat(problem.Summary(), " runs with the default: ", outcome->message()));
  if (shared_->has_no_worker || (outcome && absl::IsPermissionDenied(*outcome))) stopped_ = true;
  return outcome && outcome->ok();
}

void MissTuner::Stop() {
  const std::lock_guard lock(shared_->mutex);
  stopped_ = true;
  shared_->changed.notify_all();
}

std::string MissTuner::Summary() const {
  const std::lock_guard lock(shared_->mutex);
  if (shared_->outcomes.empty()) return "";
  const int64_t tuned = std::ranges::count_if(
      shared_->outcomes, [](const auto& each) { return each.second && each.second->ok(); });
  return absl::StrCat("held for ", InSeconds(held_for_), " to tune ", Counted(tuned, "problem"));
}

}  // namespace autotune::run
