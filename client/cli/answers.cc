// The tune and lookup commands.
#include <cstdio>
#include <optional>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"
#include "autotune/base/clock.h"
#include "autotuned/connection.h"
#include "client/cli/answer_table.h"
#include "client/cli/commands.h"
#include "client/cli/models.h"
#include "client/cli/output.h"
#include "client/cli/progress_bar.h"

namespace autotune::cli {
namespace {

constexpr size_t kBatchSize = 1000;
// This is the daemon's limit on a call, and so on the problems that can be planned as a whole.
constexpr size_t kLargestBatch = 10'000;

// Holds the inputs of one call. Answers come in any order, and are reported in input order.
class Batch {
 public:
  explicit Batch(AnswerTable& report) : report_(report) {
    inputs_.reserve(kBatchSize);
    answers_.reserve(kBatchSize);
  }

  void Add(Input input) {
    has_family_ |= input.in_family;
    answers_.emplace_back();
    if (input.problem.ok()) {
      const auto [entry, is_new] =
          index_of_.emplace(std::pair(input.problem->name(), input.problem->key()), asked_.size());
      if (is_new) asked_.emplace_back();
      asked_[entry->second].push_back(inputs_.size());
    } else {
      answers_.back() = FailedAnswer(input, input.problem.status());
    }
    inputs_.push_back(std::move(input));
  }

  // A log repeats its calls. Each is asked once, and under a total budget with its count.
  template <typename Request>
  Request Fill(Request request, bool with_counts = false) const {
    for (const std::vector<size_t>& repeats : asked_) {
      v1::Problem& problem = *request.add_problems() = inputs_[repeats[0]].problem->proto();
      double count = 0;
      for (const size_t index : repeats)
        count += static_cast<double>(inputs_[index].count.value_or(1));
      if (with_counts) problem.set_count(static_cast<int64_t>(std::min(count, 0x1p48)));
    }
    return request;
  }

  // Both count the problems of the request.
  const Input& input(int index) const { return inputs_[asked_.at(index)[0]]; }
  void Answer(int index, v1::Answer answer) {
    const std::vector<size_t>& repeats = asked_.at(index);
    for (size_t i = 1; i < repeats.size(); ++i) answers_[repeats[i]] = answer;
    answers_[repeats[0]] = std::move(answer);
  }

  void ReportReady() {
    for (; reported_ < size(); ++reported_) {
      const std::optional<v1::Answer>& answer = answers_[reported_];
      if (!answer) break;
      report_.Add(inputs_[reported_], *answer);
    }
    std::fflush(stdout);
  }

  size_t size() const { return inputs_.size(); }
  size_t asked() const { return asked_.size(); }
  bool has_family() const { return has_family_; }

 private:
  AnswerTable& report_;
  std::vector<Input> inputs_;
  std::vector<std::optional<v1::Answer>> answers_;
  // These give the inputs behind each problem of the request, and its index by name and key.
  std::vector<std::vector<size_t>> asked_;
  absl::flat_hash_map<std::pair<std::string, std::string>, size_t> index_of_;
  bool has_family_ = false;
  size_t reported_ = 0;
};

bool IsTogether(const Options& options, const Batch& batch) {
  return !options.alone &&
         (options.together || batch.has_family() || !options.model.source.empty());
}

absl::StatusOr<bool> AnswerInputs(const Options& options, bool puts_models,
                                  const std::function<absl::Status(Connection&, Batch&)>& ask) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Connection> connection, Connect(options));
  AnswerTable report(options.json);
  auto batch = std::make_unique<Batch>(report);
  ProgressBar bar;
  int64_t answered = 0;
  const auto send = [&] {
    bar.Clear();
    const std::unique_ptr<Batch> full = std::exchange(batch, std::make_unique<Batch>(report));
    const absl::Status status = full->asked() > 0 ? ask(*connection, *full) : absl::OkStatus();
    full->ReportReady();
    answered += static_cast<int64_t>(full->size());
    if (answered >= static_cast<int64_t>(kBatchSize)) bar.ShowCount(answered, "problem");
    return status;
  };
  Models models;
  const auto take = [&](Input input) -> absl::Status {
    if (puts_models) RETURN_IF_ERROR(models.Add(input));
    if (input.kind == Input::kRemark) return absl::OkStatus();
    // A full batch waits for the next problem, which may show that its model is too large.
    if (options.total_budget.empty() && batch->asked() >= kLargestBatch) RETURN_IF_ERROR(send());
    batch->Add(std::move(input));
    if (!options.total_budget.empty()) {
      return batch->asked() <= kLargestBatch
                 ? absl::OkStatus()
                 : Invalid("--total-budget takes at most ", kLargestBatch, " problems");
    }
    return !IsTogether(options, *batch) && batch->size() >= kBatchSize ? send() : absl::OkStatus();
  };
  absl::Status status = ReadInputs(options, take, Fusions::kSkip, take);
  if (status.ok()) status = models.Put(*connection);
  if (status.ok()) status = send();
  bar.Clear();
  const bool complete = report.Finish();
  RETURN_IF_ERROR(status);
  return complete;
}

}  // namespace

absl::StatusOr<bool> Tune(const Options& options) {
  ASSIGN_OR_RETURN(auto request, RequestOf<v1::TuneRequest>(options));
  request.set_leave_short_races(options.no_queue);
  if (!options.total_budget.empty()) {
    ASSIGN_OR_RETURN(const double total_s, ParseBudget("--total-budget", options.total_budget));
    request.set_total_budget_s(total_s);
  }
  int64_t done = 0;
  int64_t total = 0;
  const absl::Time start = SteadyNow();
  const absl::Cleanup tell_overrun = [&] {
    const double taken_s = absl::ToDoubleSeconds(SteadyNow() - start);
    if (request.has_total_budget_s() && taken_s > 1.25 * request.total_budget_s() + 1) {
      Complain(
          absl::StrFormat("This took %.0f s, which is over the total budget: every problem gets a "
                          "short race first.",
                          taken_s));
    }
  };
  return AnswerInputs(options, true, [&](Connection& connection, Batch& batch) {
    total += static_cast<int64_t>(batch.asked());
    ProgressBar bar;
    const auto receive = [&](const v1::TuneEvent& event) {
      if (event.has_progress())
        return bar.Show(done, total, Label(batch.input(event.index())), event.progress());
      ++done;
      bar.Clear();
      batch.Answer(event.index(), event.answer());
      batch.ReportReady();
    };
    request.set_together(IsTogether(options, batch));
    return connection.Stream<v1::TuneEvent>(
        "Tune", batch.Fill(request, request.has_total_budget_s()), receive);
  });
}

absl::StatusOr<bool> Lookup(const Options& options) {
  ASSIGN_OR_RETURN(auto request, RequestOf<v1::LookupRequest>(options));
  request.set_heuristic(options.heuristic);
  request.set_neighbour(options.neighbour);
  request.set_queue(options.queue);
  return AnswerInputs(
      options, options.queue, [&](Connection& connection, Batch& batch) -> absl::Status {
        ASSIGN_OR_RETURN(v1::LookupResponse response,
                         connection.Call<v1::LookupResponse>("Lookup", batch.Fill(request)));
        for (int i = 0; i < response.answers_size(); ++i)
          batch.Answer(i, std::move(*response.mutable_answers(i)));
        return absl::OkStatus();
      });
}

}  // namespace autotune::cli
