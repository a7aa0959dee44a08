#include "client/formats/logs.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/module.h"
#include "client/formats/csv.h"
#include "client/formats/cublaslt_line.h"
#include "client/formats/foreign.h"
#include "client/formats/json_lines.h"
#include "client/formats/pasted.h"
#include "client/formats/torch_errors.h"
#include "client/formats/tunableop_file.h"
#include "client/formats/wrapped_lines.h"
#include "client/formats/xla_inputs.h"

namespace autotune {
namespace {

constexpr absl::string_view kMissMarker = "cache miss: key = <key model='";

// A fusion's key spans lines.
class MissedKey {
 public:
  explicit MissedKey(const InputSink& sink) : sink_(sink) {}

  bool open() const { return !where_.empty(); }

  absl::Status Start(std::string where, absl::string_view text) {
    RETURN_IF_ERROR(Abandon());
    where_ = std::move(where);
    text_.clear();
    return Continue(text);
  }

  absl::Status Continue(absl::string_view line) {
    static const RE2 kEnd(R"('(?:, version=(\d{1,9}))?>\s*$)", RE2::Latin1);
    if (where_.empty()) return absl::OkStatus();
    absl::StrAppend(&text_, line, "\n");
    if (text_.size() > xla::ModuleScanner::kMaxCallBytes) return Abandon();
    const absl::string_view tail = line.substr(line.size() - std::min<size_t>(line.size(), 64));
    if (!RE2::PartialMatch({tail.data(), tail.size()}, kEnd)) return absl::OkStatus();
    constexpr absl::string_view kSeparator = "', hlo='";
    const size_t separator = text_.find(kSeparator.data());
    const size_t end = text_.rfind('\'');
    if (separator == std::string::npos || end < separator + kSeparator.size()) return Abandon();
    v1::XlaKey key;
    key.set_device(text_.substr(0, separator));
    key.set_hlo(text_.substr(separator + kSeparator.size(), end - separator - kSeparator.size()));
    int version = 0;
    RE2::PartialMatch(text_.substr(end), kEnd, &version);
    key.set_version(version);
    return sink_(InputOfKey(std::move(key), std::exchange(where_, "")));
  }

  absl::Status Abandon() {
    if (where_.empty()) return absl::OkStatus();
    return sink_({.problem = Invalid(std::exchange(where_, ""),
                                     ": the key is cut off, or longer than the limit of ",
                                     FormatBytes(xla::ModuleScanner::kMaxCallBytes)),
                  .is_call = true});
  }

 private:
  const InputSink& sink_;
  // The place is empty between keys.
  std::string where_;
  std::string text_;
};

// Returns whether the line is a problem as JSON, or one of XLA's keys.
bool IsJsonProblem(absl::string_view line) {
  static const RE2 kProblem(
      R"re(^\s*\{.*"(?:(?:matmul|row_major_matmul|rowMajorMatmul|convolution)": ?\{|hlo": ?").*\}\s*$)re",
      RE2::Latin1);
  return RE2::PartialMatch({line.data(), line.size()}, kProblem);
}

bool IsCsvHeader(absl::string_view line) {
  static const RE2 kNames(R"([A-Za-z]\w*(?:[,;\t][A-Za-z]\w*){2,})", RE2::Latin1);
  return RE2::FullMatch({line.data(), line.size()}, kNames) && IsCsv(line);
}

class LogReader {
 public:
  LogReader(TextFile& file, const Defaults& defaults, const InputSink& sink)
      : file_(file),
        defaults_(defaults),
        sink_(sink),
        key_(sink),
        joiner_(std::bind_front(&LogReader::AddLine, this)),
        hlo_(file, sink),
        torch_(file, defaults, sink) {}

  absl::StatusOr<bool> Run() {
    for (absl::string_view line;;) {
      ASSIGN_OR_RETURN(const bool more, file_.ReadLine(line));
      if (!more) break;
      RETURN_IF_ERROR(AddRawLine(line));
    }
    RETURN_IF_ERROR(joiner_.Flush());
    RETURN_IF_ERROR(key_.Abandon());
    RETURN_IF_ERROR(torch_.Finish());
    RETURN_IF_ERROR(hlo_.Finish());
    // A file that has only calls of other kinds gets one message from the caller.
    if (!recognised_) return false;
    for (const auto& [number, kind] : unread_)
      RETURN_IF_ERROR(AddCall(Invalid("this is part of ", kind), number));
    return true;
  }

 private:
  absl::Status AddRawLine(absl::string_view line) {
    // A key is compared byte for byte, so it is taken as it stands.
    if (const size_t miss = line.find(kMissMarker); miss != absl::string_view::npos) {
      recognised_ = true;
      RETURN_IF_ERROR(joiner_.Flush());
      RETURN_IF_ERROR(hlo_.Break());
      return key_.Start(file_.Where(), line.substr(miss + kMissMarker.size()));
    }
    if (key_.open() && !IsLtLog(line) && !IsTorchError(line) && !absl::StrContains(line, ".cc:"))
      return key_.Continue(line);
    if (IsJsonProblem(line)) {
      recognised_ = true;
      RETURN_IF_ERROR(joiner_.Flush());
      RETURN_IF_ERROR(hlo_.Break());
      return ReadJsonLine(line, file_.Where(), defaults_, sink_);
    }
    const absl::string_view printed = absl::StripSuffix(AsPrinted(line, buffer_), "\n");
    // A progress bar may stand between the pieces of a wrapped line.
    if (printed.empty() && absl::StrContains(line, "%|")) return absl::OkStatus();
    const bool one_line = !absl::StrContains(printed, '\n');
    for (const absl::string_view part : absl::StrSplit(printed, '\n'))
      RETURN_IF_ERROR(joiner_.Add(part, one_line ? line.size() : part.size(), file_.line_number()));
    return absl::OkStatus();
  }

  absl::Status AddCall(absl::StatusOr<Problem> problem, int64_t number) {
    if (!problem.ok()) problem = At(file_.Where(number), problem.status());
    return sink_({.problem = std::move(problem), .is_call = true});
  }

  absl::Status AddLine(absl::string_view line, int64_t number) {
    std::vector<absl::StatusOr<Problem>> problems = TunableOpProblemsIn(line);
    const bool from_lt = IsLtLog(line);
    const bool from_xla = IsHlo(line) || absl::StrContains(line, "custom_call_target");
    const bool from_torch = IsTorchError(line) || !problems.empty();
    recognised_ |= from_lt || from_torch || from_xla;
    if (from_xla || from_lt) RETURN_IF_ERROR(torch_.Finish());
    if (from_xla || !(from_lt || from_torch)) RETURN_IF_ERROR(hlo_.AddLine(line, number));
    if (from_lt || from_torch) RETURN_IF_ERROR(hlo_.Break());
    if (from_lt) {
      for (const absl::string_view call : LtCallsIn(line))
        problems.push_back(ProblemOfLtLine(call));
    }
    for (absl::StatusOr<Problem>& problem : problems)
      RETURN_IF_ERROR(AddCall(std::move(problem), number));
    if (const char* kind = from_xla ? nullptr : ForeignCallKind(line))
      unread_.emplace_back(number, kind);
    if (IsCsvHeader(line))
      unread_.emplace_back(number, "a CSV table, which needs a file of its own");
    return torch_.AddLine(line, number);
  }

  TextFile& file_;
  const Defaults& defaults_;
  const InputSink& sink_;
  std::string buffer_;
  MissedKey key_;
  LineJoiner joiner_;
  HloReader hlo_;
  TorchErrorReader torch_;
  bool recognised_ = false;
  // These are the lines that name calls in a form that is not read, each with that form.
  std::vector<std::pair<int64_t, const char*>> unread_;
};

}  // namespace

bool IsLog(absl::string_view head) {
  return IsLtLog(head) || absl::StrContains(head, kMissMarker) || IsHlo(head) || IsTorchError(head);
}

absl::StatusOr<bool> ReadLog(TextFile& file, const Defaults& defaults, const InputSink& sink) {
  return LogReader(file, defaults, sink).Run();
}

}  // namespace autotune
