#include "client/cli/answer_table.h"

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "autotune/base/text.h"

namespace autotune::cli {

void AnswerTable::NoteError(const Input& input, const v1::Answer& answer, bool is_new) {
  if (!input.problem.ok()) return Complain(answer.error());
  if (is_new && ++errors_[answer.error()] == 1)
    Complain(absl::StrCat(Label(input), ": ", answer.error()));
}

void AnswerTable::Add(const Input& input, const v1::Answer& answer) {
  complete_ &= answer.has_algorithm();
  // A log repeats its calls thousands of times.
  const bool is_new = shown_.emplace(answer.name(), answer.key() + answer.error()).second;
  if (answer.has_error()) NoteError(input, answer, is_new);
  if (json_) return PrintJson(answer);
  if (answer.has_default_time_us() && !answer.coverage().noisy()) {
    const auto count = static_cast<double>(input.count.value_or(1));
    default_time_us_ += count * answer.default_time_us();
    time_us_ += count * answer.time_us();
    weighted_ |= !is_new || count > 1;
    timed_ += is_new ? 1 : 0;
  }
  if (!is_new || !input.problem.ok()) return;
  const std::string source = answer.has_error() ? "failed" : SourceWord(answer.source());
  ++sources_[source];
  if (answer.has_device()) {
    device_ = answer.device();
    libraries_.insert(LibraryText(answer.library()));
  }
  const Tone tone = answer.has_error()     ? Tone::kBad
                    : answer.has_time_us() ? Tone::kDim
                                           : Tone::kDoubtful;
  table_.Add(
      {Label(input),
       {source, tone},
       DefaultTimeText(answer),
       TimeText(answer),
       GainCell(answer),
       answer.has_time_us() ? absl::StrFormat("%.*f", answer.tflops() < 10 ? 3 : 1, answer.tflops())
                            : "",
       answer.has_algorithm() ? FormatBytes(answer.algorithm().workspace_size().value()) : "",
       answer.description(),
       footnotes_.Mark(CaveatsOf(answer))});
}

void AnswerTable::PrintSummary() const {
  int64_t problems = 0;
  for (const auto& [source, count] : sources_) problems += count;
  std::string summary =
      absl::StrCat(Counted(problems, "problem"), ": ",
                   absl::StrJoin(sources_, ", ", [](std::string* out, const auto& count) {
                     absl::StrAppend(out, count.second, " ", count.first);
                   }));
  if (!device_.empty())
    absl::StrAppend(&summary, ", for ", device_, ", with ", absl::StrJoin(libraries_, " and "));
  PrintParagraph(summary + (timed_ > 1 && weighted_ ? ". The total counts every call." : "."));
}

bool AnswerTable::Finish() {
  for (const auto& [error, count] : errors_) {
    if (count == 1) continue;
    Complain(absl::StrCat(Counted(count - 1, "more problem"), " failed ",
                          errors_.size() == 1 ? "for the same reason" : "with " + Quoted(error)));
  }
  if (table_.empty()) return complete_;
  if (timed_ > 1) {
    table_.Add({{"total", Tone::kBold},
                "",
                {FormatTime(default_time_us_), Tone::kBold},
                {FormatTime(time_us_), Tone::kBold},
                SpeedupCell(default_time_us_ / time_us_)});
  }
  Print(table_);
  Print("\n");
  footnotes_.Print();
  PrintSummary();
  return complete_;
}

}  // namespace autotune::cli
