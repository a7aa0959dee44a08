#include "client/cli/filter.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "autotune/problem/data_type.h"
#include "client/cli/output.h"
#include "client/formats/cells.h"

namespace autotune::cli {
namespace {

bool IsId(const std::string& word) {
  std::error_code ignored;
  return word.size() >= 4 && word.size() <= 16 && std::ranges::all_of(word, absl::ascii_isxdigit) &&
         !std::filesystem::exists(word, ignored);
}

}  // namespace

absl::StatusOr<int64_t> ParseAge(absl::string_view text) {
  static const RE2 kAge(R"((\d{1,9}(?:\.\d+)?) ?([smhdw]))");
  constexpr std::array kSeconds = {1, 60, 3600, 86'400, 604'800};
  double count = 0;
  std::string unit;
  if (!RE2::FullMatch(std::string(text), kAge, &count, &unit))
    return Invalid(Quoted(text), " is not an age such as 90m, 12h, 30d or 2w");
  return static_cast<int64_t>(count * kSeconds.at(std::string("smhdw").find(unit)));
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

absl::StatusOr<bool> ForEachSelector(const Options& options,
                                     const std::function<absl::Status(const v1::Selector&)>& act) {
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
  if (!options.kind && !options.files.empty() && std::ranges::all_of(options.files, IsId)) {
    for (const std::string& id : options.files) {
      selector.set_id(id);
      RETURN_IF_ERROR(settle({id}, act(selector)));
    }
    return complete;
  }
  // Denying a problem's answer twice would deny its runner-up too.
  std::set<std::string> seen;
  RETURN_IF_ERROR(ReadInputs(options, [&](const Input& input) {
    if (!input.problem.ok())
      return settle(input, absl::FailedPreconditionError(input.problem.status().message()));
    *selector.mutable_problem() = input.problem->proto();
    return seen.insert(input.problem->key()).second ? settle(input, act(selector))
                                                    : absl::OkStatus();
  }));
  return complete;
}

}  // namespace autotune::cli
