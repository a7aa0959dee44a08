#include "client/formats/logs.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/frameworks/xla/module.h"
#include "client/formats/cublaslt_line.h"
#include "client/formats/pasted.h"
#include "client/formats/torch_errors.h"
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

class LogReader {
 public:
  LogReader(TextFile& file, const Defaults& defaults, const InputSink& sink)
      : file_(file), sink_(sink), key_(sink), hlo_(file, sink), torch_(file, defaults, sink) {}

  absl::StatusOr<bool> Run() {
    std::string buffer;
    for (absl::string_view line;;) {
      ASSIGN_OR_RETURN(const bool more, file_.ReadLine(line));
      if (!more) break;
      // A key is compared byte for byte, so it is taken as it stands.
      if (const size_t miss = line.find(kMissMarker); miss != absl::string_view::npos) {
        recognised_ = true;
        RETURN_IF_ERROR(hlo_.Break());
        RETURN_IF_ERROR(key_.Start(file_.Where(), line.substr(miss + kMissMarker.size())));
      } else if (key_.open() && !IsLtLog(line) && !IsTorchError(line) &&
                 !absl::StrContains(line, ".cc:")) {
        RETURN_IF_ERROR(key_.Continue(line));
      } else {
        for (const absl::string_view part : absl::StrSplit(AsPrinted(line, buffer), '\n'))
          RETURN_IF_ERROR(AddLine(part));
      }
    }
    RETURN_IF_ERROR(key_.Abandon());
    RETURN_IF_ERROR(torch_.Finish());
    RETURN_IF_ERROR(hlo_.Finish());
    return recognised_;
  }

 private:
  absl::Status AddLine(absl::string_view line) {
    const bool from_lt = IsLtLog(line);
    const bool from_torch = IsTorchError(line);
    const bool from_xla = IsHlo(line) || absl::StrContains(line, "custom_call_target");
    recognised_ |= from_lt || from_torch || from_xla;
    if (from_xla || from_lt) RETURN_IF_ERROR(torch_.Finish());
    if (from_xla || !(from_lt || from_torch)) RETURN_IF_ERROR(hlo_.AddLine(line));
    if (from_lt || from_torch) RETURN_IF_ERROR(hlo_.Break());
    if (from_lt) {
      for (const absl::string_view call : LtCallsIn(line)) {
        Input input{.problem = ProblemOfLtLine(call), .is_call = true};
        if (!input.problem.ok()) input.problem = At(file_.Where(), input.problem.status());
        RETURN_IF_ERROR(sink_(std::move(input)));
      }
    }
    return torch_.AddLine(line);
  }

  TextFile& file_;
  const InputSink& sink_;
  MissedKey key_;
  HloReader hlo_;
  TorchErrorReader torch_;
  bool recognised_ = false;
};

}  // namespace

bool IsLog(absl::string_view head) {
  return IsLtLog(head) || absl::StrContains(head, kMissMarker) || IsHlo(head) || IsTorchError(head);
}

absl::StatusOr<bool> ReadLog(TextFile& file, const Defaults& defaults, const InputSink& sink) {
  return LogReader(file, defaults, sink).Run();
}

}  // namespace autotune
