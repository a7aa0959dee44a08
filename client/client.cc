#include "autotuned/client.h"

#include <algorithm>
#include <optional>

#include "absl/time/clock.h"
#include "autotune/base/aging_map.h"
#include "autotune/base/clock.h"
#include "autotune/base/mutex.h"
#include "autotune/base/status.h"
#include "client/exported.h"

namespace autotune {
namespace {

constexpr size_t kProblemsPerCall = 5000;

class CachingClient : public Client {
 public:
  CachingClient(ClientOptions options, std::unique_ptr<Connection> connection,
                std::optional<Exported> exported)
      : options_(std::move(options)),
        connection_(std::move(connection)),
        exported_(std::move(exported)),
        cache_(options_.cache_bytes) {}

  absl::StatusOr<std::vector<v1::Answer>> Lookup(absl::Span<const v1::Problem> problems,
                                                 absl::Duration timeout) override {
    return Answer(problems, timeout, false);
  }
  absl::StatusOr<std::vector<v1::Answer>> Tune(absl::Span<const v1::Problem> problems,
                                               absl::Duration timeout) override {
    return Answer(problems, timeout, true);
  }

  CacheCounts cache_counts() const override {
    const MutexLock lock(mutex_);
    return counts_;
  }

 private:
  struct Entry {
    v1::Answer answer;
    absl::Time expiry;
    // This is true if the answer came from Tune, so that no fuller search is due.
    bool tuned;
  };
  struct Wanted {
    const v1::Problem* problem;
    v1::Answer* answer;
  };

  absl::StatusOr<std::vector<v1::Answer>> Answer(absl::Span<const v1::Problem> problems,
                                                 absl::Duration timeout, bool tune) {
    const absl::Time now = SteadyNow();
    std::vector<v1::Answer> answers(problems.size());
    std::vector<Wanted> wanted;
    for (size_t i = 0; i < problems.size(); ++i) {
      if (!Recall(problems[i], now, tune, answers[i]))
        wanted.push_back({&problems[i], &answers[i]});
    }
    for (size_t first = 0; first < wanted.size(); first += kProblemsPerCall) {
      const auto batch = absl::MakeConstSpan(wanted).subspan(first, kProblemsPerCall);
      RETURN_IF_ERROR(Retrying(batch, now + timeout, tune));
      for (const Wanted& one : batch) Remember(one, tune);
    }
    return answers;
  }

  bool Recall(const v1::Problem& problem, absl::Time now, bool tune, v1::Answer& answer) {
    const std::string key = problem.SerializeAsString();
    const MutexLock lock(mutex_);
    const Entry* entry = cache_.Find(key);
    const bool hit = entry != nullptr && now < entry->expiry && (entry->tuned || !tune);
    ++(hit ? counts_.hits : counts_.misses);
    if (hit) answer = entry->answer;
    return hit;
  }

  void Remember(const Wanted& one, bool tune) {
    if (options_.cache_bytes == 0 || !one.answer->has_time_us() || one.answer->provisional())
      return;
    Entry entry{*one.answer, SteadyNow() + options_.cache_lifetime, tune};
    if (entry.answer.source() == v1::SOURCE_MEASURED) entry.answer.set_source(v1::SOURCE_STORED);
    // A parsed answer takes about three times its encoded size.
    const size_t bytes = 3 * entry.answer.ByteSizeLong();
    const MutexLock lock(mutex_);
    cache_.Put(one.problem->SerializeAsString(), std::move(entry), bytes);
  }

  absl::Status Retrying(absl::Span<const Wanted> batch, absl::Time deadline, bool tune) {
    absl::Duration pause = absl::Milliseconds(120);
    for (int attempt = 1;; ++attempt, pause = std::min(2 * pause, absl::Seconds(1))) {
      // A connection takes a date, which gRPC turns back into a time on the steady clock.
      const absl::Time date = absl::Now() + (deadline - SteadyNow());
      absl::Status status = tune && !exported_ ? AskToTune(batch, date) : AskToLookUp(batch, date);
      if (!absl::IsUnavailable(status) || attempt >= options_.attempts ||
          SteadyNow() + pause >= deadline)
        return status;
      absl::SleepFor(pause);
    }
  }

  template <typename Request>
  Request RequestFor(absl::Span<const Wanted> batch) const {
    Request request;
    for (const Wanted& one : batch) *request.add_problems() = *one.problem;
    *request.mutable_target() = options_.target;
    *request.mutable_constraints() = options_.constraints;
    *request.mutable_search() = options_.search;
    request.set_build_id(options_.build_id);
    return request;
  }

  absl::Status AskToLookUp(absl::Span<const Wanted> batch, absl::Time deadline) {
    auto request = RequestFor<v1::LookupRequest>(batch);
    request.set_heuristic(options_.heuristic);
    request.set_neighbour(options_.neighbour);
    request.set_queue(options_.queue);
    ASSIGN_OR_RETURN(v1::LookupResponse response, exported_ ? exported_->Lookup(request)
                                                            : connection_->Call<v1::LookupResponse>(
                                                                  "Lookup", request, deadline));
    if (response.answers_size() != request.problems_size())
      return absl::InternalError("the daemon left problems out");
    for (int i = 0; i < response.answers_size(); ++i)
      batch[i].answer->Swap(response.mutable_answers(i));
    return absl::OkStatus();
  }

  absl::Status AskToTune(absl::Span<const Wanted> batch, absl::Time deadline) {
    const auto take = [&](const v1::TuneEvent& event) {
      if (event.has_answer() && static_cast<size_t>(event.index()) < batch.size())
        *batch[event.index()].answer = event.answer();
    };
    return connection_->Stream<v1::TuneEvent>("Tune", RequestFor<v1::TuneRequest>(batch), take,
                                              deadline);
  }

  const ClientOptions options_;
  const std::unique_ptr<Connection> connection_;
  const std::optional<Exported> exported_;
  mutable Mutex mutex_;
  AgingMap<Entry> cache_ ABSL_GUARDED_BY(mutex_);
  CacheCounts counts_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace

absl::StatusOr<std::unique_ptr<Client>> Client::Create(const ClientOptions& options) {
  std::unique_ptr<Connection> connection;
  std::optional<Exported> exported;
  if (options.export_file.empty()) {
    ASSIGN_OR_RETURN(connection, Connection::Create(options.connection));
  } else {
    ASSIGN_OR_RETURN(exported, Exported::Read(options.export_file));
  }
  return std::make_unique<CachingClient>(options, std::move(connection), std::move(exported));
}

}  // namespace autotune
