#include "server/jobs/scheduler.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "autotune/base/clock.h"

namespace autotune {
namespace {

absl::Status Stopped() { return absl::UnavailableError("the daemon is shutting down"); }

}  // namespace

Scheduler::Entry Scheduler::FindOrAdd(const ResultKey& key, const v1::Job& job) {
  const auto [entry, is_new] = jobs_.try_emplace(key);
  if (is_new)
    entry->second = {next_id_++, job.SerializeAsString(), {}, absl::ToUnixSeconds(absl::Now())};
  return entry;
}

v1::Job Scheduler::Fullest(const Job& job) {
  v1::Job fullest;
  static_cast<void>(fullest.ParseFromString(job.encoded));  // FindOrAdd wrote these bytes.
  if (job.requests.empty()) return fullest;
  const v1::Job& order = std::ranges::max_element(job.requests, {}, [](const Request& r) {
                           return Fullness(r.order);
                         })->order;
  *fullest.mutable_search() = order.search();
  fullest.set_replaces(order.replaces());
  return fullest;
}

bool Scheduler::IsBackground(const Job& job) {
  return std::ranges::all_of(job.requests,
                             [](const Request& request) { return request.mailbox == nullptr; });
}

v1::JobStatus Scheduler::StatusOf(const Job& job) {
  v1::JobStatus status;
  status.set_id(job.id);
  *status.mutable_job() = Fullest(job);
  status.set_background(IsBackground(job));
  status.set_runner(job.runner);
  if (!job.runner.empty()) *status.mutable_progress() = job.progress;
  status.set_queued_at_unix_s(job.queued_at_unix_s);
  return status;
}

void Scheduler::Update(Entry entry) {
  Job& job = entry->second;
  if (job.rank) queued_.erase(*std::exchange(job.rank, std::nullopt));
  if (!job.runner.empty()) {
    running_.emplace(job.id, entry);
    if (job.claim != 0 && !IsBackground(job))
      changed_.emplace(Rank{{false, 0}, job.id}, entry->first);
    return;
  }
  running_.erase(job.id);
  Rank rank = {{}, job.id};
  for (const Request& request : job.requests) rank.first = std::min(rank.first, request.place);
  // In a long outage, ended jobs would pile up here. The cluster then hears only of those that are
  // left.
  if (changed_.size() > 2 * max_jobs_ + 1000) {
    changed_.clear();
    for (const auto& [place, queued] : queued_) changed_.emplace(place, queued->first);
  }
  if (clustered_) changed_.emplace(rank, entry->first);
  if (job.requests.empty()) {
    jobs_.erase(entry);
    return;
  }
  queued_.emplace(job.rank.emplace(rank), entry);
  ++work_count_;
  work_.notify_all();
}

absl::Status Scheduler::Submit(const v1::Job& job, Mailbox* mailbox, int index) {
  const ResultKey key = KeyOf(job);
  Request request{{}, mailbox, index, 0};
  *request.order.mutable_search() = job.search();
  request.order.set_replaces(job.replaces());

  const MutexLock lock(mutex_);
  if (stopped_) return Stopped();
  if (!jobs_.contains(key) &&
      jobs_.size() >= max_jobs_ - (mailbox == nullptr ? (max_jobs_ + 8) / 10 : 0)) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the queue is full, with ", jobs_.size(), " problems; try again later"));
  }
  const auto entry = FindOrAdd(key, job);
  std::vector<Request>& requests = entry->second.requests;
  if (mailbox != nullptr) {
    Asker& asker = askers_[mailbox];
    if (asker.keys.empty() && !queued_.empty()) asker.head = queued_.begin()->first.first;
    request.position = std::ssize(asker.keys);
    request.place = QueuePositionFor(request.position, asker.head);
    asker.keys.push_back(key);
    requests.push_back(std::move(request));
  } else if (const auto earlier = std::ranges::find(requests, nullptr, &Request::mailbox);
             earlier == requests.end()) {
    requests.push_back(std::move(request));
  } else if (Fullness(job) >= Fullness(earlier->order)) {
    *earlier = std::move(request);
  }
  Update(entry);
  return absl::OkStatus();
}

void Scheduler::Leave(const Mailbox* mailbox) {
  const MutexLock lock(mutex_);
  for (const ResultKey& key : askers_[mailbox].keys) {
    const auto entry = jobs_.find(key);
    if (entry != jobs_.end() && std::erase_if(entry->second.requests, [&](const Request& r) {
                                  return r.mailbox == mailbox;
                                }) > 0) {
      Update(entry);
    }
  }
  askers_.erase(mailbox);
}

std::optional<v1::Job> Scheduler::Take(const std::string& runner,
                                       const std::function<bool(const ResultKey&)>& serves,
                                       Takes takes) {
  const MutexLock lock(mutex_);
  const auto end = takes == Takes::kAll ? queued_.end() : queued_.lower_bound({QueuePosition(), 0});
  const auto next = std::find_if(queued_.begin(), end,
                                 [&](const auto& queued) { return serves(queued.second->first); });
  if (stopped_ || next == end) return std::nullopt;
  const auto entry = next->second;
  entry->second.runner = runner;
  Update(entry);
  return Fullest(entry->second);
}

bool Scheduler::Start(const v1::Job& job, const std::string& runner, int64_t claim) {
  const MutexLock lock(mutex_);
  const auto entry = FindOrAdd(KeyOf(job), job);
  if (!entry->second.runner.empty()) return false;
  entry->second.runner = runner;
  entry->second.claim = claim;
  Update(entry);
  return true;
}

void Scheduler::Report(const ResultKey& key, const v1::Progress& progress) {
  const MutexLock lock(mutex_);
  const auto entry = jobs_.find(key);
  if (entry == jobs_.end()) return;
  entry->second.progress = progress;
  // Many callers get progress less often, or posting it would take the cores from the tuning.
  constexpr int64_t kCrowd = 50;
  const int64_t callers = std::ssize(entry->second.requests);
  if (callers > kCrowd && SteadyNow() - entry->second.reported_at < absl::Milliseconds(callers))
    return;
  entry->second.reported_at = SteadyNow();
  for (const Request& request : entry->second.requests) {
    if (request.mailbox != nullptr) request.mailbox->Post({request.index, progress});
  }
}

bool Scheduler::IsCancelled(const ResultKey& key) const {
  const MutexLock lock(mutex_);
  return jobs_.at(key).cancelled;
}

void Scheduler::End(Entry entry, absl::StatusOr<Tuned> outcome,
                    const std::function<bool(const Request&)>& ends) {
  // The outcome may wait long for a slow reader, and no answer needs its failures.
  if (outcome.ok() && outcome->result.ok()) {
    google::protobuf::RepeatedPtrField<v1::Failure>().Swap(outcome->result->mutable_failures());
  }
  const auto finish = std::make_shared<const absl::StatusOr<Tuned>>(std::move(outcome));
  std::erase_if(entry->second.requests, [&](const Request& request) {
    mutex_.AssumeHeld();
    if (!ends(request)) return false;
    if (request.mailbox == nullptr) {
      ended_background_.push_back(entry->first);
    } else {
      request.mailbox->Post({request.index, finish});
    }
    return true;
  });
  Update(entry);
}

void Scheduler::Conclude(Entry entry, const v1::Job& ran, absl::StatusOr<Tuned> outcome,
                         bool remote) {
  std::optional<v1::TuningResult> result;
  if (outcome.ok() && outcome->result.ok()) result = *outcome->result;
  Job& job = entry->second;
  // A cancelled job's callers were told at once, so any requests that it has came later.
  const bool again = std::exchange(job.cancelled, false);
  job.runner.clear();
  job.claim = 0;
  job.progress.Clear();
  End(entry, std::move(outcome), [&](const Request& request) {
    if (remote && !request.published) return false;
    const v1::Job& order = request.order;
    const bool asks_more = Fullness(order.search()) > Fullness(ran.search()) ||
                           (!order.replaces().empty() && order.replaces() != ran.replaces());
    return !again && !(asks_more && (!result || NeedsMeasuring(order, *result)));
  });
}

void Scheduler::Release(const ResultKey& key) {
  const MutexLock lock(mutex_);
  const auto entry = jobs_.find(key);
  entry->second.cancelled = true;
  Conclude(entry, {}, JobCancelled());
}

void Scheduler::Finish(const v1::Job& ran, absl::StatusOr<Tuned> outcome) {
  const MutexLock lock(mutex_);
  Conclude(jobs_.find(KeyOf(ran)), ran, std::move(outcome));
}

void Scheduler::FinishRemote(const v1::Job& ran, absl::StatusOr<Tuned> outcome) {
  const MutexLock lock(mutex_);
  const auto entry = jobs_.find(KeyOf(ran));
  if (entry != jobs_.end() && entry->second.runner.empty())
    Conclude(entry, ran, std::move(outcome), /*remote=*/true);
}

void Scheduler::FailStranded(const std::function<absl::Status(const ResultKey&)>& obstacle) {
  const MutexLock lock(mutex_);
  for (auto next = queued_.begin(); next != queued_.end() && !next->first.first.background;) {
    const auto entry = next++->second;
    if (const absl::Status status = obstacle(entry->first); !status.ok()) {
      End(entry, Tuned{status}, [](const Request& request) { return request.mailbox != nullptr; });
    }
  }
}

int64_t Scheduler::Cancel(const v1::CancelRequest& request) {
  const std::set<int64_t> ids(request.ids().begin(), request.ids().end());
  const MutexLock lock(mutex_);
  int64_t count = 0;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto entry = next++;
    Job& job = entry->second;
    // Callers of other daemons may be waiting for a claimed job.
    if (!ids.contains(job.id) && !(request.background() && IsBackground(job) && job.claim == 0))
      continue;
    ++count;
    job.cancelled = !job.runner.empty();
    End(entry, Tuned{JobCancelled()}, [](const Request&) { return true; });
  }
  return count;
}

void Scheduler::Stop() {
  const MutexLock lock(mutex_);
  stopped_ = true;
  for (auto next = jobs_.begin(); next != jobs_.end();) {
    const auto entry = next++;
    if (!IsBackground(entry->second))
      End(entry, Stopped(), [](const Request& request) { return request.mailbox != nullptr; });
  }
  work_.notify_all();
}

bool Scheduler::stopped() const {
  const MutexLock lock(mutex_);
  return stopped_;
}

uint64_t Scheduler::AwaitWork(uint64_t seen, absl::Duration timeout) {
  const MutexLock lock(mutex_);
  work_.wait_for(mutex_, absl::ToChronoMilliseconds(timeout), [&] {
    mutex_.AssumeHeld();
    return stopped_ || work_count_ != seen;
  });
  return work_count_;
}

void Scheduler::Wake() {
  const MutexLock lock(mutex_);
  ++work_count_;
  work_.notify_all();
}

v1::ListJobsResponse Scheduler::List(int limit) const {
  const MutexLock lock(mutex_);
  v1::ListJobsResponse response;
  response.set_total(std::ssize(jobs_));
  const auto add = [&](const auto& entries) {
    for (auto next = entries.begin(); next != entries.end() && response.jobs_size() < limit;
         ++next) {
      *response.add_jobs() = StatusOf(next->second->second);
    }
  };
  add(running_);
  add(queued_);
  return response;
}

QueueLengths Scheduler::Lengths() const {
  const MutexLock lock(mutex_);
  int64_t waiting = std::distance(queued_.begin(), queued_.lower_bound({QueuePosition(), 0}));
  for (const auto& [id, entry] : running_) waiting += IsBackground(entry->second) ? 0 : 1;
  return {waiting, std::ssize(jobs_) - waiting};
}

std::vector<Scheduler::RunningJob> Scheduler::Running() const {
  const MutexLock lock(mutex_);
  std::vector<RunningJob> running;
  running.reserve(running_.size());
  for (const auto& [id, entry] : running_)
    running.push_back({StatusOf(entry->second), entry->second.claim});
  return running;
}

std::vector<Demand> Scheduler::TakeChanges(size_t limit) {
  const MutexLock lock(mutex_);
  std::vector<Demand> demands;
  while (!changed_.empty() && demands.size() < limit) {
    Demand demand{std::move(changed_.extract(changed_.begin()).mapped())};
    if (const auto entry = jobs_.find(demand.key); entry != jobs_.end()) {
      if (!entry->second.runner.empty() && entry->second.claim == 0) continue;
      demand.job = Fullest(entry->second);
      for (Request& request : entry->second.requests) {
        request.published = true;
        demand.lasting |= request.mailbox == nullptr;
        if (request.mailbox != nullptr)
          demand.position = std::min(request.position, demand.position.value_or(INT64_MAX));
      }
    }
    demands.push_back(std::move(demand));
  }
  return demands;
}

void Scheduler::MarkAllChanged() {
  const MutexLock lock(mutex_);
  for (const auto& [rank, entry] : queued_) changed_.emplace(rank, entry->first);
}

std::vector<ResultKey> Scheduler::TakeEndedBackground() {
  const MutexLock lock(mutex_);
  std::erase_if(ended_background_, [&](const ResultKey& key) {
    mutex_.AssumeHeld();
    const auto entry = jobs_.find(key);
    return entry != jobs_.end() &&
           std::ranges::count(entry->second.requests, nullptr, &Request::mailbox) > 0;
  });
  return std::exchange(ended_background_, {});
}

}  // namespace autotune
