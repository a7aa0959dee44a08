#include "client/formats/logs.h"

#include <re2/re2.h>

#include "absl/strings/match.h"
#include "autotune/base/status.h"
#include "autotune/base/text.h"
#include "autotune/xla/module.h"
#include "client/formats/cublaslt_line.h"
#include "client/formats/xla_inputs.h"

namespace autotune {
namespace {

constexpr absl::string_view kLtMarker = "][cublasLt][";
constexpr absl::string_view kMissMarker = "cache miss: key = <key model='";

// A fusion's key spans lines.
class MissedKey {
 public:
  explicit MissedKey(const InputSink& sink) : sink_(sink) {}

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
    return sink_({"", Invalid(std::exchange(where_, ""),
                              ": the key is cut off, or longer than the limit of ",
                              FormatBytes(xla::ModuleScanner::kMaxCallBytes))});
  }

 private:
  const InputSink& sink_;
  // Empty between keys.
  std::string where_;
  std::string text_;
};

}  // namespace

bool IsLog(absl::string_view head) {
  return absl::StrContains(head, kLtMarker) || absl::StrContains(head, kMissMarker);
}

absl::StatusOr<bool> ReadLog(TextFile& file, const InputSink& sink) {
  bool recognised = false;
  MissedKey key(sink);
  for (absl::string_view line;;) {
    ASSIGN_OR_RETURN(const bool more, file.ReadLine(line));
    if (!more) break;
    if (const size_t miss = line.find(kMissMarker); miss != absl::string_view::npos) {
      recognised = true;
      RETURN_IF_ERROR(key.Start(file.Where(), line.substr(miss + kMissMarker.size())));
    } else if (const size_t call = line.find(kLtMarker); call != absl::string_view::npos) {
      recognised = true;
      if (!HoldsMatmul(line.substr(call))) continue;
      Input input{"", ProblemOfLtLine(line.substr(call))};
      if (!input.problem.ok()) input.problem = At(file.Where(), input.problem.status());
      RETURN_IF_ERROR(sink(std::move(input)));
    } else {
      RETURN_IF_ERROR(key.Continue(line));
    }
  }
  RETURN_IF_ERROR(key.Abandon());
  return recognised;
}

}  // namespace autotune
