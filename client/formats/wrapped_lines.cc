#include "client/formats/wrapped_lines.h"

#include <re2/re2.h>

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "client/formats/cublaslt_line.h"
#include "client/formats/foreign.h"

namespace autotune {
namespace {

constexpr absl::string_view kCallOpcode = "custom-call(";

bool Matches(absl::string_view text, const RE2& pattern) {
  return RE2::PartialMatch({text.data(), text.size()}, pattern);
}

absl::string_view Tail(absl::string_view text, size_t size) {
  return text.substr(text.size() - std::min(text.size(), size));
}

// Returns how many more brackets the text opens than it closes.
int64_t OpenBrackets(absl::string_view text) {
  int64_t open = 0;
  for (const char c : text)
    open += (c == '(' || c == '[' || c == '{' ? 1 : 0) - (c == ')' || c == ']' || c == '}' ? 1 : 0);
  return open;
}

// Returns whether the line is empty or a comment, or starts an instruction or an entry.
bool StandsAlone(absl::string_view line) {
  static const RE2 kStart(
      R"(^\s*(?:$|# |(?:ROOT +)?%?[\w.\-]+ += +(?:\(|[a-z]\w*\[)|HloModule |ENTRY |%?[\w.\-]+ \{$|)"
      R"(\W?(?:\w*Gemm\w*TunableOp_|Validator\W)|(?:\[[\d\-: ]+\])?\[cublasLt\]\[))",
      RE2::Latin1);
  return Matches(line, kStart) || ForeignCallKind(line) != nullptr;
}

// Returns whether the break runs through one of the phrases by which the readers find a call.
bool BreaksPhrase(absl::string_view before, absl::string_view after) {
  constexpr size_t kLongestPhrase = 128;
  static const RE2 kPhrase(
      R"(when *calling *(?:cublasLtMatmul *with|`cublas\w*[gG]emm)|ConvolutionParams|custom-call\(|)"
      R"(custom_call_target="__\w+\$[\w$]+"|\[cublasLt\]\[|Adesc=\[|)"
      R"(Gemm\w{0,14}TunableOp_[\w:<>]+[(,][tnc]{2}_[\d_ldB]+)"
      R"((?:rw_\d(?:_bias_(?:None|Half|BFloat16|[Ff]loat))?)?(?:[),]|$))",
      RE2::Latin1);
  before = Tail(before, kLongestPhrase);
  const std::string text = absl::StrCat(before, after.substr(0, kLongestPhrase));
  re2::StringPiece found;
  for (size_t from = 0; kPhrase.Match(text, from, text.size(), RE2::UNANCHORED, &found, 1);) {
    const auto start = static_cast<size_t>(found.data() - text.data());
    from = start + found.size();
    if (from > before.size()) return start < before.size();
  }
  return false;
}

bool BreaksHlo(absl::string_view before, absl::string_view after) {
  if (absl::EndsWith(before, " =") && absl::StartsWith(after, "(")) return true;
  if (const size_t opcode = after.find(kCallOpcode); opcode != absl::string_view::npos)
    return opcode == 0 || OpenBrackets(after.substr(0, opcode)) < 0;
  // A shape has lost its layout.
  if (absl::EndsWith(before, "]") && after.size() > 1 && after[0] == '{' &&
      absl::ascii_isdigit(after[1]))
    return true;
  // The backend's config is the last attribute of a call.
  const size_t opcode = before.rfind(kCallOpcode);
  return opcode != absl::string_view::npos && !absl::StrContains(after, "Adesc=[") &&
         (!absl::StrContains(before.substr(opcode), "backend_config=") ||
          OpenBrackets(before.substr(opcode)) > 0);
}

// Returns whether a break between the two must have been a space: an instruction's name ends there,
// or one whole "key=value" ends and the next begins. Anywhere else, the readers need no space.
bool LostSpace(absl::string_view before, absl::string_view after) {
  static const RE2 kWhole(R"((?:=[^ \[{]+|[\]})])$)", RE2::Latin1);
  static const RE2 kNext(R"(^(?:\w+=|custom-call\())", RE2::Latin1);
  return absl::EndsWith(before, " =") ||
         (Matches(Tail(before, 256), kWhole) && Matches(after, kNext));
}

}  // namespace

bool LineJoiner::Continues(absl::string_view line, size_t width) {
  constexpr size_t kNarrowestTerminal = 60;
  constexpr size_t kMostBytes = 16 << 10;
  constexpr int kMostPieces = 256;
  if (held_.empty() || held_.size() > kMostBytes || pieces_ == kMostPieces || StandsAlone(line))
    return false;
  // Lines that are equally wide and start alike are those of a table or a logger.
  if (line.substr(0, 4) != absl::string_view(held_).substr(last_piece_, 4)) {
    if (width == last_width_ && width >= kNarrowestTerminal) terminal_width_ = width;
    if (last_width_ == terminal_width_ && width <= terminal_width_) return true;
  }
  return ContinuesLtLine(held_, line) || BreaksHlo(held_, line) || BreaksPhrase(held_, line);
}

absl::Status LineJoiner::Add(absl::string_view line, size_t width, int64_t number) {
  absl::Status status;
  if (!Continues(line, width)) {
    status = Flush();
    number_ = number;
  } else if (LostSpace(held_, line)) {
    held_ += ' ';
  }
  ++pieces_;
  last_piece_ = held_.size();
  last_width_ = width;
  held_.append(line.data(), line.size());
  return status;
}

absl::Status LineJoiner::Flush() {
  const absl::Status status = pieces_ > 0 ? sink_(held_, number_) : absl::OkStatus();
  held_.clear();
  pieces_ = 0;
  return status;
}

}  // namespace autotune
