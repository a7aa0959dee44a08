// One call of Tune: it queues what its tuning plans order, and gives each answer as it settles.
#include <algorithm>
#include <deque>
#include <map>
#include <utility>

#include "autotune/answer/choose.h"
#include "autotune/base/clock.h"
#include "autotune/base/status.h"
#include "server/serving/answerer.h"
#include "server/wire.h"

namespace autotune {
namespace {

// These estimate the memory of a problem that awaits its job, and of an unread answer.
constexpr size_t kBytesPerOpenProblem = 6 << 10;
constexpr size_t kBytesPerEvent = 2 << 10;
// The limit is more than any cluster has devices.
constexpr size_t kMostOpenProblems = 1000;
// Answers under a build id are written in one transaction, so a larger batch is faster.
constexpr size_t kLargeBatch = 256;
constexpr size_t kSmallBatch = 8;

}  // namespace

// Problems that are planned as a whole are all parsed at the start. Others stay encoded until their
// turn: a first pass answers what is stored and opens as many of the rest as memory allows, and a
// second opens those that it put off.
class Answerer::Tuning : public ReplyStream<v1::TuneEvent> {
 public:
  Tuning(Answerer& answerer, std::string request, const Caller& caller)
      : answerer_(answerer), encoded_(std::move(request)), caller_(caller) {}
  Tuning(const Tuning&) = delete;
  Tuning& operator=(const Tuning&) = delete;
  ~Tuning() override {
    answerer_.scheduler_.Leave(&mailbox_);
    QueueDeepening().IgnoreError();
  }

  absl::Status Start() {
    ASSIGN_OR_RETURN(first_pass_, EncodedItems::Split(
                                      encoded_, v1::TuneRequest::kProblemsFieldNumber, request_));
    ASSIGN_OR_RETURN(const std::vector<v1::Problem> members,
                     MembersOf(request_.families(), first_pass_.size()));
    if (!members.empty()) request_.set_together(true);
    if (request_.has_total_budget_s()) {
      if (!(request_.total_budget_s() > 0)) return Invalid("the total budget must be above 0");
      if (!request_.search().has_budget_s())
        request_.mutable_search()->set_budget_s(std::min(request_.total_budget_s(), kMaxBudgetS));
    }
    const int count = first_pass_.size() + static_cast<int>(members.size());
    RETURN_IF_ERROR(CheckLimits(count, request_.build_id(), request_.search()));
    ASSIGN_OR_RETURN(Terms terms, answerer_.TermsOf(request_));
    terms_.emplace(std::move(terms));
    second_pass_ = first_pass_;
    if (!request_.together() && !request_.has_total_budget_s()) return absl::OkStatus();

    RETURN_IF_ERROR(open_memory_.Resize(count * kBytesPerOpenProblem));
    Group group;
    for (int index = 0; index < count; ++index) {
      v1::Problem problem;
      const bool is_member = first_pass_.size() == 0;
      if (!is_member) RETURN_IF_ERROR(ParseRequest(first_pass_.Next(), problem));
      RETURN_IF_ERROR(
          Add(is_member ? members[index + std::ssize(members) - count] : problem, index, group));
    }
    if (request_.together() && !request_.leave_short_races() && !request_.has_total_budget_s()) {
      for (const std::vector<Asked>& alike : group.askers) shallow_.push_back(alike[0].known);
    }
    return Open(0, std::move(group));
  }

  absl::StatusOr<Pulled> Pull(v1::TuneEvent& event) override {
    while (outbox_.empty()) {
      if (!ready_.empty()) {
        RETURN_IF_ERROR(FillOutbox());
      } else if (first_pass_.size() > 0 || (put_off_count_ > 0 && HasRoom())) {
        RETURN_IF_ERROR(first_pass_.size() > 0 ? ReadOn() : OpenPutOff());
        if (!ready_.empty()) continue;
        // Other calls get their turn.
        caller_.wake();
        return Pulled::kWaiting;
      } else if (groups_.empty()) {
        RETURN_IF_ERROR(QueueDeepening());
        return Pulled::kEnded;
      } else {
        const std::vector<Mailbox::Event> mail = mailbox_.Take();
        if (mail.empty()) return Pulled::kWaiting;
        for (const Mailbox::Event& each : mail) RETURN_IF_ERROR(Receive(each));
      }
    }
    event = std::move(outbox_.front());
    outbox_.pop_front();
    if (outbox_.empty()) outbox_memory_.ResizeIfSpare(0);
    return Pulled::kEvent;
  }

 private:
  // One of the request's problems.
  struct Asked {
    int index;
    std::shared_ptr<Known> known;
  };
  // A Group's problems are planned together. Its task i has the mailbox's index `first` + i.
  struct Group {
    std::vector<std::vector<Asked>> askers;
    // These two are needed only until the tuning plan is made.
    std::vector<Task> tasks;
    std::map<std::string, size_t> task_of_key;
    std::unique_ptr<TuningPlan> plan;
    size_t settled = 0;
  };
  using Groups = std::map<int, Group>;

  absl::Status Add(const v1::Problem& problem, int index, Group& group, bool again = false) {
    std::optional<ResultSummary> standing;
    const auto known = std::make_shared<Known>();
    ASSIGN_OR_RETURN(*known, answerer_.Recall(problem, *terms_, &standing, again));
    if (known->frozen && !known->answer.has_algorithm() && !known->answer.has_error()) {
      known->answer = WithError(known->answer,
                                absl::NotFoundError("this build has been told that it is a miss"));
    }
    if (!known->scoped) {
      ready_.push_back({index, known});
      return absl::OkStatus();
    }
    const ScopedProblem& scoped = *known->scoped;
    const auto [entry, is_new] =
        group.task_of_key.emplace(scoped.problem.key(), group.tasks.size());
    if (is_new) {
      group.tasks.push_back({&scoped.problem, 0, terms_->SearchFor(scoped),
                             known->wants_search && !known->frozen, std::move(standing)});
      group.askers.emplace_back();
    }
    group.askers[entry->second].push_back({index, known});
    group.tasks[entry->second].count += std::clamp<int64_t>(problem.count(), 1, int64_t{1} << 48);
    return absl::OkStatus();
  }

  absl::Status Open(int first, Group group) {
    group.task_of_key.clear();
    std::vector<Task> tasks = std::move(group.tasks);
    group.plan = request_.has_total_budget_s()
                     ? TuningPlan::WithinBudget(std::move(tasks), request_.total_budget_s())
                 : request_.together() ? TuningPlan::Together(std::move(tasks))
                                       : TuningPlan::EachAlone(std::move(tasks));
    const auto entry = groups_.emplace(first, std::move(group)).first;
    return Follow(entry, entry->second.plan->Start());
  }

  bool HasRoom() {
    return groups_.size() < kMostOpenProblems &&
           open_memory_.ResizeIfSpare((groups_.size() + 1) * kBytesPerOpenProblem);
  }

  size_t BatchSize() {
    const bool large = first_pass_.size() + put_off_count_ + ready_.size() > kSmallBatch &&
                       outbox_memory_.ResizeIfSpare(kLargeBatch * kBytesPerEvent);
    return large ? kLargeBatch : kSmallBatch;
  }

  absl::Status ReadOn() {
    for (size_t left = BatchSize(); left > 0 && first_pass_.size() > 0; --left) {
      const auto index = static_cast<int>(put_off_.size());
      v1::Problem problem;
      RETURN_IF_ERROR(ParseRequest(first_pass_.Next(), problem));
      Group group;
      RETURN_IF_ERROR(Add(problem, index, group));
      put_off_.push_back(!group.tasks.empty() && group.tasks[0].open &&
                         (put_off_count_ > 0 || !HasRoom()));
      if (put_off_.back()) {
        ++put_off_count_;
      } else {
        RETURN_IF_ERROR(Open(index, std::move(group)));
      }
    }
    if (ready_.empty()) outbox_memory_.ResizeIfSpare(0);
    return absl::OkStatus();
  }

  absl::Status OpenPutOff() {
    for (size_t left = kSmallBatch; left > 0 && put_off_count_ > 0 && HasRoom();) {
      const int index = static_cast<int>(put_off_.size()) - second_pass_.size();
      const absl::string_view bytes = second_pass_.Next();
      if (!put_off_[index]) continue;
      --left;
      --put_off_count_;
      v1::Problem problem;
      RETURN_IF_ERROR(ParseRequest(bytes, problem));
      Group group;
      RETURN_IF_ERROR(Add(problem, index, group, /*again=*/true));
      RETURN_IF_ERROR(Open(index, std::move(group)));
    }
    return absl::OkStatus();
  }

  // An order that cannot be queued ends at once, which may lead to further steps.
  absl::Status Follow(Groups::iterator entry, TuningPlan::Step first_step) {
    auto& [first, group] = *entry;
    std::vector<TuningPlan::Step> steps = {std::move(first_step)};
    for (size_t next = 0; next < steps.size(); ++next) {
      const TuningPlan::Step step = std::move(steps[next]);
      group.settled += step.settled.size();
      for (const int task : step.settled)
        std::ranges::copy(group.askers[task], std::back_inserter(ready_));
      for (const auto& [task, search] : step.orders) {
        const ScopedProblem& scoped = *group.askers[task][0].known->scoped;
        absl::Status status = answerer_.CanTune(scoped);
        if (status.ok())
          status = answerer_.scheduler_.Submit(JobOf(scoped, search), &mailbox_, first + task);
        if (absl::IsUnavailable(status)) return status;
        if (!status.ok()) steps.push_back(Finish(group, task, Tuned{status}));
      }
    }
    if (group.settled == group.askers.size()) groups_.erase(entry);
    return absl::OkStatus();
  }

  TuningPlan::Step Finish(Group& group, int task, const Tuned& tuned) {
    for (const auto& [index, known] : group.askers[task]) {
      const ScopedProblem& scoped = *known->scoped;
      known->had_no_device = absl::IsFailedPrecondition(tuned.result.status());
      if (tuned.result.ok()) {
        known->measured |= tuned.measured;
        known->has_result = true;
        known->answer =
            AnswerFrom(scoped, *tuned.result, terms_->constraints, *answerer_.store_.Rules(),
                       known->measured ? v1::SOURCE_MEASURED : v1::SOURCE_STORED);
        known->wants_search = WantsFullerSearch(*tuned.result, terms_->SearchFor(scoped));
      } else if (!known->has_result) {
        known->answer = WithError(Miss(scoped), tuned.result.status());
      }
    }
    std::optional<ResultSummary> standing;
    if (tuned.result.ok())
      standing = ResultSummary::Of(*tuned.result, group.askers[task][0].known->answer);
    return group.plan->Finish(task, std::move(standing),
                              absl::ToDoubleSeconds(SteadyNow() - start_));
  }

  absl::Status Receive(const Mailbox::Event& mail) {
    const auto entry = std::prev(groups_.upper_bound(mail.index));
    const int task = mail.index - entry->first;
    if (const auto* progress = std::get_if<v1::Progress>(&mail.what)) {
      for (const Asked& asked : entry->second.askers[task]) {
        outbox_.emplace_back().set_index(asked.index);
        *outbox_.back().mutable_progress() = *progress;
      }
      return absl::OkStatus();
    }
    const absl::StatusOr<Tuned>& tuned = *std::get<Mailbox::Finish>(mail.what);
    RETURN_IF_ERROR(tuned.status());
    return Follow(entry, Finish(entry->second, task, *tuned));
  }

  absl::Status FillOutbox() {
    if (!std::ranges::is_sorted(ready_, {}, &Asked::index))
      std::ranges::sort(ready_, {}, &Asked::index);
    std::vector<Known*> batch(std::min(BatchSize(), ready_.size()));
    for (size_t i = 0; i < batch.size(); ++i) batch[i] = ready_[i].known.get();
    RETURN_IF_ERROR(Freeze(*terms_, batch));
    RETURN_IF_ERROR(answerer_.QueueStranded(*terms_, batch));
    for (Known* known : batch) {
      outbox_.emplace_back().set_index(ready_.front().index);
      *outbox_.back().mutable_answer() = std::move(known->answer);
      ready_.pop_front();
    }
    return absl::OkStatus();
  }

  // Queues fuller searches as background work. It runs only at the end, since a job that a caller
  // waits for does not interrupt a background job.
  absl::Status QueueDeepening() {
    const std::vector<std::shared_ptr<Known>> all = std::exchange(shallow_, {});
    std::vector<Known*> tuned;
    for (const auto& known : all) {
      if (known->has_result) tuned.push_back(known.get());
    }
    return tuned.empty() ? absl::OkStatus() : answerer_.Queue(*terms_, tuned);
  }

  Answerer& answerer_;
  const std::string encoded_;
  const Caller& caller_;
  const absl::Time start_ = SteadyNow();
  // The request is kept without its problems.
  v1::TuneRequest request_;
  std::optional<Terms> terms_;
  EncodedItems first_pass_;
  EncodedItems second_pass_;
  // These say which problems the first pass put off, and how many of those are still to be opened.
  std::vector<bool> put_off_;
  size_t put_off_count_ = 0;
  Mailbox mailbox_{caller_.wake};
  Groups groups_;
  std::vector<std::shared_ptr<Known>> shallow_;
  std::deque<Asked> ready_;
  std::deque<v1::TuneEvent> outbox_;
  MemoryBudget::Share open_memory_{caller_.budget};
  MemoryBudget::Share outbox_memory_{caller_.budget};
};

NewStream<v1::TuneEvent> Answerer::Tune(std::string request, const Caller& caller) {
  auto tuning = std::make_unique<Tuning>(*this, std::move(request), caller);
  RETURN_IF_ERROR(tuning->Start());
  return tuning;
}

}  // namespace autotune
