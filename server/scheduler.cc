#include "server/scheduler.h"

#include <algorithm>
#include <utility>

#include "autotune/search/choose.h"
#include "autotune/search/search.h"

namespace autotune {
namespace {

absl::Status Stopped() { return absl::UnavailableError("the daemon is shutting down"); }

std::pair<bool, double> Fullness(const v1::SearchOptions& search) {
  return {search.effort() == v1::EFFORT_FULL, BudgetOf(search)};
}

}  // namespace

void Mailbox::Post(Event event) {
  const std::lock_guard lock(mutex_);
  std::erase_if(events_, [&](const Event& unread) {
    return unread.index == event.index && std::holds_alternative<v1::Progress>(unread.what);
  });
  events_.push_back(std::move(event));
  posted_.notify_one();
}

std::vector<Mailbox::Event> Mailbox::Take(absl::Duration wait) {
  std::unique_lock lock(mutex_);
  posted_.wait_for(lock, absl::ToChronoMilliseconds(wait), [&] { return !events_.empty(); });
  return std::exchange(events_, {});
}

Scheduler::Scheduler(std::vector<Lane> lanes, size_t max_jobs)
    : lanes_(std::move(lanes)), max_jobs_(max_jobs) {
  for (const Lane& lane : lanes_) threads_.emplace_back([this, &lane] { Work(lane); });
}

Scheduler::~Scheduler() {
  Stop();
  for (std::thread& thread : threads_) thread.join();
}

absl::Status Scheduler::Submit(const Question& question, const v1::SearchOptions& search,
                               Mailbox* mailbox, int index) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return Stopped();
  const ResultKey& key = question.scope.key;
  if (!jobs_.contains(key) && jobs_.size() >= max_jobs_) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the queue is full, with ", max_jobs_, " problems; try again later"));
  }
  Job& job = jobs_.try_emplace(key, Job{question}).first->second;
  const auto background = std::ranges::find(job.requests, nullptr, &Request::mailbox);
  if (mailbox == nullptr && background != job.requests.end()) {
    background->search = std::ranges::max(background->search, search, {}, Fullness);
    return absl::OkStatus();
  }
  job.requests.push_back({search, mailbox, index});
  if (!job.running) Enqueue(mailbox, key);
  return absl::OkStatus();
}

void Scheduler::Enqueue(const Mailbox* mailbox, const ResultKey& key) {
  Line* line = &background_;
  if (mailbox != nullptr) {
    const auto found = std::ranges::find(callers_, mailbox, &Line::mailbox);
    line = found != callers_.end() ? &*found : &callers_.emplace_back(Line{mailbox});
  }
  line->keys.push_back(key);
  changed_.notify_all();
}

void Scheduler::Leave(const Mailbox* mailbox) {
  const std::lock_guard lock(mutex_);
  callers_.remove_if([&](const Line& line) { return line.mailbox == mailbox; });
  for (auto entry = jobs_.begin(); entry != jobs_.end();) {
    Job& job = entry->second;
    std::erase_if(job.requests, [&](const Request& request) { return request.mailbox == mailbox; });
    entry = job.requests.empty() && !job.running ? jobs_.erase(entry) : std::next(entry);
  }
}

void Scheduler::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  const auto finish = std::make_shared<const absl::StatusOr<Tuned>>(Stopped());
  for (auto& [key, job] : jobs_) {
    for (const Request& request : std::exchange(job.requests, {})) {
      if (request.mailbox != nullptr) request.mailbox->Post({request.index, finish});
    }
  }
  changed_.notify_all();
}

Scheduler::Job* Scheduler::TakeFrom(Line& line, const Lane& lane) {
  for (auto key = line.keys.begin(); key != line.keys.end();) {
    if (!lane.serves(*key)) {
      ++key;
      continue;
    }
    const auto job = jobs_.find(*key);
    key = line.keys.erase(key);
    if (job != jobs_.end() && !job->second.running) return &job->second;
  }
  return nullptr;
}

Scheduler::Job* Scheduler::Next(const Lane& lane) {
  for (auto line = callers_.begin(); line != callers_.end(); ++line) {
    if (Job* job = TakeFrom(*line, lane)) {
      callers_.splice(callers_.end(), callers_, line);
      return job;
    }
  }
  return TakeFrom(background_, lane);
}

void Scheduler::Work(const Lane& lane) {
  std::unique_lock lock(mutex_);
  while (!stopped_) {
    Job* job = Next(lane);
    if (job == nullptr) {
      changed_.wait(lock);
      continue;
    }
    job->running = true;
    const v1::SearchOptions search = std::ranges::max(job->requests, {}, [](const Request& r) {
                                       return Fullness(r.search);
                                     }).search;
    lock.unlock();
    absl::StatusOr<Tuned> outcome =
        lane.run(job->question, search, [&](const v1::Progress& progress) {
          const std::lock_guard progress_lock(mutex_);
          for (const Request& request : job->requests) {
            if (request.mailbox != nullptr) request.mailbox->Post({request.index, progress});
          }
        });
    lock.lock();
    Finish(*job, search, std::move(outcome));
  }
}

// A request that came meanwhile, for a fuller search than this one turned out to be, stays queued.
void Scheduler::Finish(Job& job, const v1::SearchOptions& search, absl::StatusOr<Tuned> outcome) {
  const auto finish = std::make_shared<const absl::StatusOr<Tuned>>(std::move(outcome));
  const v1::TuningResult* result =
      finish->ok() && (*finish)->result.ok() ? &*(*finish)->result : nullptr;
  job.running = false;
  for (Request& request : std::exchange(job.requests, {})) {
    if (Fullness(request.search) > Fullness(search) &&
        (result == nullptr || WantsFullerSearch(*result, request.search))) {
      Enqueue(request.mailbox, job.question.scope.key);
      job.requests.push_back(std::move(request));
    } else if (request.mailbox != nullptr) {
      request.mailbox->Post({request.index, finish});
    }
  }
  if (job.requests.empty()) jobs_.erase(ResultKey(job.question.scope.key));
}

}  // namespace autotune
