#include "client/cli/filter.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/problem/data_type.h"
#include "client/cli/output.h"
#include "client/cli/progress_bar.h"
#include "client/formats/cells.h"

namespace autotune::cli {
namespace {

bool IsId(const std::string& word) {
  return word.size() >= 4 && word.size() <= 16 && std::ranges::all_of(word, absl::ascii_isxdigit);
}

bool IsNoFile(const std::string& word) {
  std::error_code ignored;
  return word != "-" && !std::filesystem::exists(word, ignored);
}

// Returns the ids of the answers with that name. A NOT_FOUND error suggests another name.
absl::StatusOr<std::vector<std::string>> IdsNamed(const Options& options, const std::string& name,
                                                  const v1::Target& target) {
  v1::ListAnswersRequest request;
  request.set_limit(10'000);
  request.mutable_filter()->set_device(target.device());
  if (target.libraries_size() == 1)
    *request.mutable_filter()->mutable_library() = target.libraries(0);
  std::vector<std::string> ids;
  std::vector<std::string> others;
  // The second pass looks for a name to suggest.
  for (const std::string& part : {IsUtf8(name) ? name : Printable(name), std::string()}) {
    request.mutable_filter()->set_name(part);
    ASSIGN_OR_RETURN(const auto found,
                     CallAdmin<v1::ListAnswersResponse>(options, "ListAnswers", request));
    for (const auto& entry : found.entries()) {
      if (entry.answer().cache_state() != target.cache_state()) continue;
      entry.problem().name() == name ? ids.push_back(entry.answer().id())
                                     : others.push_back(entry.problem().name());
    }
    if (!ids.empty()) return ids;
    request.set_limit(1000);
  }
  static const RE2 kFileName(R"((?i)^[./~]|\.(csv|tsv|jsonl?|txt|log|hlo|pb|textproto)$)");
  if (RE2::PartialMatch(name, kFileName))
    return Invalid(Printable(name), ": No such file or directory");
  const std::string near = Nearest(name, others);
  return absl::NotFoundError(
      absl::StrCat("no answer has this name or id, and it is no file; ",
                   near.empty() ? "`list` shows the answers" : "did you mean " + near + "?"));
}

}  // namespace

absl::StatusOr<int64_t> ParseAge(absl::string_view text) {
  // A bare number would be seconds, where someone who prunes may well have meant days.
  if (double number = 0; absl::SimpleAtod(text, &number))
    return Invalid(Quoted(text), " is not an age such as 90m, 12h, 30d or 2w");
  ASSIGN_OR_RETURN(const double seconds, ParseSeconds(text));
  return static_cast<int64_t>(seconds);
}

absl::StatusOr<v1::Filter> FilterOf(const Options& options) {
  const FilterOptions& given = options.filter;
  v1::Filter filter;
  filter.set_device(Printable(options.device));
  if (!given.library.empty()) {
    const std::pair<std::string, std::string> parts =
        absl::StrSplit(Printable(given.library), absl::MaxSplits('=', 1));
    if (parts.first.empty() || given.library.ends_with('='))
      return Invalid("--library ", Quoted(given.library), " is not like cudnn or cudnn=9.19.0");
    filter.mutable_library()->set_name(absl::AsciiStrToLower(parts.first));
    filter.mutable_library()->set_version(parts.second);
  }
  filter.set_operation(Normalized(Printable(given.operation)));
  if (!given.dtype.empty()) {
    ASSIGN_OR_RETURN(const v1::DataType type, ParseType(given.dtype));
    filter.set_type(type);
  }
  filter.set_text(IsUtf8(given.match) ? given.match : Printable(given.match));
  for (const auto& [text, set] : {std::pair(&given.older_than, &v1::Filter::set_older_than_s),
                                  {&given.newer_than, &v1::Filter::set_newer_than_s},
                                  {&given.unused_for, &v1::Filter::set_unused_for_s}}) {
    if (text->empty()) continue;
    ASSIGN_OR_RETURN(const int64_t seconds, ParseAge(*text));
    (filter.*set)(seconds);
  }
  if (given.min_speedup) filter.set_min_speedup(*given.min_speedup);
  if (given.max_speedup) filter.set_max_speedup(*given.max_speedup);
  return filter;
}

absl::Status ParseAlgorithm(absl::string_view text, v1::SetRuleRequest& request) {
  absl::Status bad = Invalid("--algorithm ", Quoted(text), " is not like 23 or 23:2=1,14=3");
  const std::vector<absl::string_view> parts = absl::StrSplit(text, ':');
  int64_t id = 0;
  if (parts.size() > 2 || !absl::SimpleAtoi(parts[0], &id) || id < 0) return bad;
  request.mutable_algorithm()->set_algo_id(id);
  request.set_any_knobs(parts.size() == 1);
  for (const absl::string_view pair :
       absl::StrSplit(parts.size() == 2 ? parts[1] : "", ',', absl::SkipWhitespace())) {
    const std::pair<absl::string_view, absl::string_view> words =
        absl::StrSplit(pair, absl::MaxSplits('=', 1));
    int64_t knob = 0;
    int64_t value = 0;
    if (!absl::SimpleAtoi(words.first, &knob) || !absl::SimpleAtoi(words.second, &value) ||
        !request.mutable_algorithm()->mutable_tuning_knobs()->insert({knob, value}).second) {
      return bad;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<bool> ForEachSelector(const Options& options, Namesakes namesakes,
                                     const SelectorBatch& act, const OtherWord& otherwise) {
  constexpr size_t kSelectorsPerCall = 4000;
  const auto act_on = [&](const v1::Selector& one) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<absl::Status> outcomes, act({one}));
    return outcomes.at(0);
  };
  v1::Selector selector;
  ASSIGN_OR_RETURN(*selector.mutable_target(), TargetOf(options));
  ASSIGN_OR_RETURN(*selector.mutable_constraints(), ConstraintsOf(options));
  bool complete = true;
  const auto settle = [&](const Input& input, const absl::Status& status) {
    if (ConcernsEveryProblem(status)) return status;
    if (!status.ok()) ReportFailure(options.json, input, status);
    complete &= status.ok();
    return absl::OkStatus();
  };
  const auto act_on_word = [&](const std::string& word) -> absl::Status {
    selector.set_id(word);
    absl::Status by_id = IsId(word) ? act_on(selector) : absl::NotFoundError("");
    const bool unknown = !IsId(word) || absl::StartsWith(by_id.message(), "no answer has the id");
    if (!unknown) return by_id;
    const absl::StatusOr<std::vector<std::string>> ids = IdsNamed(options, word, selector.target());
    if (absl::IsNotFound(ids.status()) && otherwise) {
      ASSIGN_OR_RETURN(const bool done, otherwise(word, IsId(word)));
      if (done) return absl::OkStatus();
    }
    if (!ids.ok()) return IsId(word) && absl::IsNotFound(ids.status()) ? by_id : ids.status();
    if (ids->size() > 1 && namesakes == Namesakes::kRefuse) {
      return Invalid(ids->size(), " answers are named ", Quoted(word),
                     "; give the id of one, such as ", ids->front());
    }
    for (const std::string& id : *ids) {
      selector.set_id(id);
      RETURN_IF_ERROR(act_on(selector));
    }
    return absl::OkStatus();
  };
  if (!options.kind && !options.files.empty() && std::ranges::all_of(options.files, IsNoFile)) {
    for (const std::string& word : options.files) {
      const absl::Status status = act_on_word(word);
      RETURN_IF_ERROR(settle(
          {word}, absl::IsNotFound(status) && !IsId(word) ? At(Printable(word), status) : status));
    }
    return complete;
  }
  // Denying a problem's answer twice would deny its runner-up too.
  std::set<std::string> seen;
  std::vector<Input> inputs;
  std::vector<v1::Selector> batch;
  ProgressBar bar;
  const auto flush = [&]() -> absl::Status {
    if (batch.empty()) return absl::OkStatus();
    bar.Clear();
    ASSIGN_OR_RETURN(const std::vector<absl::Status> outcomes, act(std::exchange(batch, {})));
    for (size_t i = 0; i < inputs.size(); ++i) RETURN_IF_ERROR(settle(inputs[i], outcomes.at(i)));
    inputs.clear();
    bar.ShowCount(std::ssize(seen), "problem");
    return absl::OkStatus();
  };
  const absl::Status read = ReadInputs(options, [&](Input input) {
    if (!input.problem.ok()) {
      RETURN_IF_ERROR(flush());
      return settle(input, absl::FailedPreconditionError(input.problem.status().message()));
    }
    if (!seen.insert(input.problem->key()).second) return absl::OkStatus();
    *batch.emplace_back(selector).mutable_problem() = input.problem->proto();
    inputs.push_back(std::move(input));
    return batch.size() < kSelectorsPerCall ? absl::OkStatus() : flush();
  });
  RETURN_IF_ERROR(flush());
  RETURN_IF_ERROR(read);
  return complete;
}

}  // namespace autotune::cli
