#include "client/cli/output.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "autotune/base/atomic_file.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/problem/algorithm.h"
#include "autotune/problem/device.h"
#include "client/formats/json_lines.h"

namespace autotune::cli {

int TerminalWidth(int fd) {
  constexpr int kUsualWidth = 100;
  int width = kUsualWidth;
  if (winsize size{}; ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    width = size.ws_col;
  } else if (const char* columns = std::getenv("COLUMNS");
             columns != nullptr && !absl::SimpleAtoi(columns, &width)) {
    width = kUsualWidth;
  }
  return std::clamp(width, 20, 1000);
}

void Print(absl::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void Print(const Table& table) {
  if (!table.empty()) Print(table.Render(TerminalWidth(STDOUT_FILENO), WantsColour()));
}

void PrintJson(const google::protobuf::Message& message) { Print(ToJson(message) + "\n"); }

void PrintJson(const std::string& members, const google::protobuf::Message& message) {
  Print(absl::StrCat("{", members, ",", ToJson(message).substr(1), "\n"));
}

void PrintParagraph(const std::string& text, Tone tone) {
  const std::string lines =
      Wrapped(WithPlainModels(Printable(text)), 0, TerminalWidth(STDOUT_FILENO));
  if (!lines.empty()) Print(Painted(absl::StripSuffix(lines, "\n"), tone) + "\n");
}

absl::Status WriteOut(const std::string& path, absl::string_view text) {
  if (path.empty() || path == "-") {
    Print(text);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::unique_ptr<AtomicFile> file, AtomicFile::Create(path));
  file->Write(text);
  return file->Commit();
}

void Complain(absl::string_view message) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s\n", WithPlainModels(Printable(message)).c_str());
}

v1::Answer FailedAnswer(const Input& input, const absl::Status& error) {
  v1::Answer answer;
  answer.set_name(input.name);
  if (input.problem.ok()) answer.set_key(input.problem->key());
  answer.set_source(v1::SOURCE_MISSING);
  answer.set_error(std::string(error.message()));
  answer.set_error_code(error.raw_code());
  return answer;
}

void ReportFailure(bool json, const Input& input, const absl::Status& error) {
  Complain(absl::StrCat(input.problem.ok() ? Label(input) + ": " : "", error.message()));
  if (json) PrintJson(FailedAnswer(input, error));
}

bool ConcernsEveryProblem(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsInvalidArgument(status) ||
         absl::IsUnauthenticated(status) || absl::IsPermissionDenied(status);
}

std::string IdentityJson(const Input& input) {
  return absl::StrCat(R"("name":)", JsonString(input.name), R"(,"key":)",
                      JsonString(input.problem->key()));
}

std::string Label(const Input& input) {
  if (!input.name.empty()) return input.name;
  return input.problem.ok() ? input.problem->Summary() : "?";
}

std::string LibraryText(const v1::Library& library) {
  return absl::StrCat(library.name(), " ", library.version());
}

std::string Label(const v1::Problem& problem) {
  return Label(Input{problem.name(), Problem::Create(problem)});
}

std::string SourceWord(v1::Source source) {
  return absl::AsciiStrToLower(absl::StripPrefix(v1::Source_Name(source), "SOURCE_"));
}

std::string SpeedupText(double speedup) {
  if (!std::isnormal(speedup)) return "";
  const int digits = std::clamp(1 - static_cast<int>(std::floor(std::log10(speedup))), 2, 12);
  return absl::StrFormat("%.*fx", digits, speedup);
}

Table::Cell SpeedupCell(double speedup) {
  return {SpeedupText(speedup), speedup >= 1.02   ? Tone::kGood
                                : speedup <= 0.98 ? Tone::kBad
                                                  : Tone::kPlain};
}

std::string TimeText(const v1::Answer& answer) {
  return answer.has_time_us() ? FormatTime(answer.time_us()) : "";
}

std::string DefaultTimeText(const v1::Answer& answer) {
  return answer.has_default_time_us() ? FormatTime(answer.default_time_us()) : "";
}

Table::Cell GainCell(const v1::Answer& answer) {
  return answer.has_default_time_us() ? SpeedupCell(answer.default_time_us() / answer.time_us())
                                      : "";
}

Table::Cell Footnotes::Mark(const std::vector<std::string>& remarks) {
  std::set<int64_t> numbers;
  for (const std::string& remark : remarks) {
    const int64_t index = std::ranges::find(remarks_, remark) - remarks_.begin();
    if (index == std::ssize(remarks_)) remarks_.push_back(remark);
    numbers.insert(index + 1);
  }
  return {numbers.empty() ? "" : "[" + absl::StrJoin(numbers, ",") + "]", Tone::kDoubtful};
}

void Footnotes::Print() const {
  for (size_t i = 0; i < remarks_.size(); ++i)
    PrintParagraph(absl::StrCat("[", i + 1, "] ", remarks_[i]), Tone::kDim);
}

std::vector<std::string> CaveatsOf(const v1::Answer& answer) {
  const v1::Coverage& coverage = answer.coverage();
  std::vector<std::string> caveats;
  for (const auto& [holds, sentence] : std::initializer_list<std::pair<bool, const char*>>{
           {answer.source() == v1::SOURCE_HEURISTIC || answer.source() == v1::SOURCE_NEIGHBOUR,
            "It is not measured or checked."},
           {!LossText(answer).empty(),
            "It is slower than the library's first pick, which the constraints or a rule exclude."},
           {coverage.cut_short() && !coverage.listing_incomplete(),
            "The search was cut short by the budget."},
           {coverage.listing_incomplete(), "Some candidates could not be listed."},
           {coverage.stopped_early(),
            "The search stopped early, since it had nothing more to gain."},
           {coverage.short_race(), "A short race: only the winners of nearby problems were tried."},
           {coverage.effort() == v1::EFFORT_QUICK && !coverage.short_race(),
            "A quick search: only the library's suggestions were tried."},
           {coverage.noisy(),
            "The times are noisy, so the default is served until it is measured again."},
           {coverage.failed() > 0, "Some candidates failed; `show` says how."},
           {answer.nondeterministic(), "It is nondeterministic."},
           {answer.reduced_precision(), "It computes in reduced precision."},
           {answer.cache_state() == v1::CACHE_WARM, "It was timed with a warm L2 cache."},
           {answer.provisional(), "It is provisional: the cluster has not confirmed it."},
           {answer.queued(), "It is queued for tuning."}}) {
    if (holds) caveats.emplace_back(sentence);
  }
  return caveats;
}

std::string LossText(const v1::Answer& answer) {
  if (!answer.has_first_pick_time_us() || answer.time_us() <= 1.01 * answer.first_pick_time_us()) {
    return "";
  }
  return "slower than the library's first pick, at " + FormatTime(answer.first_pick_time_us());
}

std::string AgeText(int64_t since_unix_s) {
  const int64_t seconds =
      std::max<int64_t>(absl::ToInt64Seconds(absl::Now() - absl::FromUnixSeconds(since_unix_s)), 0);
  for (const auto& [unit, length] : {std::pair("d", 86'400), {"h", 3600}, {"m", 60}}) {
    if (seconds >= 2 * length) return absl::StrCat(seconds / length, unit);
  }
  return absl::StrCat(seconds, "s");
}

std::string DateText(int64_t unix_s) {
  return absl::FormatTime("%Y-%m-%d %H:%M UTC", absl::FromUnixSeconds(unix_s), absl::UTCTimeZone());
}

std::string Bar(double part, double whole, int cells, char rest) {
  const auto filled = static_cast<int>(std::lround(cells * std::clamp(part / whole, 0.0, 1.0)));
  return std::string(filled, '#') + std::string(cells - filled, rest);
}

void PrintRule(const v1::Rule& rule) {
  const bool pin = rule.kind() == v1::Rule::PIN;
  PrintParagraph(absl::StrCat(
      rule.lifted() ? (pin ? "Unpinned " : "Undenied ") : (pin ? "Pinned " : "Denied "),
      rule.any_knobs() ? absl::StrCat(rule.algorithm().algo_id(), ", with any knobs,")
                       : AlgorithmKey(rule.algorithm()),
      " of ", LibraryText(rule.library()), " on ", rule.model()));
  for (const std::string& line :
       {"for " + (rule.problem().empty() ? "every problem" : rule.problem()),
        absl::StrCat("by ", rule.who(), " at ", DateText(rule.at_unix_us() / 1'000'000),
                     rule.why().empty() ? "" : ": ", rule.why())}) {
    Print(Wrapped(Printable(line), 2, TerminalWidth(STDOUT_FILENO)));
  }
}

}  // namespace autotune::cli
